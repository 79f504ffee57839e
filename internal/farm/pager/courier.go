// Package pager carries alerts to their senders. Each sender has a goroutine
// of its own, so one that is slow or down delays nothing else.
package pager

import (
	"context"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/dsfarm/dsfarm/internal/base/metrics"
	"github.com/dsfarm/dsfarm/internal/base/pace"
	"github.com/dsfarm/dsfarm/internal/consul"
	"github.com/dsfarm/dsfarm/internal/spec/farmconfig"
	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/internal/view"
	"github.com/dsfarm/dsfarm/pkg/alerting"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// Config says where alerts come from.
type Config struct {
	View    *view.View
	Client  *consul.Client
	Log     logrus.FieldLogger
	Metrics *metrics.Registry
	// RefusalPause is for tests. Unless zero, it is the first pause after a refusal.
	RefusalPause time.Duration
}

// Courier delivers the alerts that are stored in Consul.
type Courier struct {
	cfg        Config
	settings   atomic.Pointer[settings]
	datacenter atomic.Pointer[string]
	// bell wakes the dispatcher.
	bell pace.Bell
}

// New returns a courier that has not begun. Alerts that the file gives no sender go to the log.
func New(cfg Config, file farmconfig.Config) *Courier {
	c := &Courier{cfg: cfg, bell: pace.NewBell()}
	c.settings.Store(&settings{replaced: make(chan struct{})})
	c.SetDatacenter("")
	c.Configure(file)
	return c
}

// SetDatacenter gives the alerts that open from now on that label.
func (c *Courier) SetDatacenter(name string) { c.datacenter.Store(&name) }

// Names returns the senders' names.
func (c *Courier) Names() []string { return c.settings.Load().names }

// Wake says that the stored alerts or silences have changed.
func (c *Courier) Wake() {
	c.bell.Ring()
	for _, d := range c.settings.Load().destinations {
		d.stored.Ring()
	}
}

// Run delivers until ctx ends. fence checks that this farm is still the leader.
func (c *Courier) Run(ctx context.Context, fence kv.Op) {
	var group sync.WaitGroup
	group.Go(func() { c.dispatch(ctx, fence) })
	c.each(ctx, func(to *destination) { (&route{Courier: c, to: to, fence: fence, retry: newRetry()}).run(ctx) })
	group.Wait()
}

var counterHelp = map[string]string{
	"alerts_sent_total":    "Triggers, repeats and resolves that a sender accepted.",
	"alert_failures_total": "Attempts that a sender failed or refused.",
}

func (c *Courier) count(sender alerting.Sender, name string, n int64) {
	c.cfg.Metrics.Counter(name, counterHelp[name], metrics.Label{Name: "sender", Value: sender.Name()}).Inc(n)
}

// link returns the address of the page about an alert's sets.
func (c *Courier) link(sets []types.SetRef) string {
	base := strings.TrimSuffix(c.settings.Load().baseURL, "/")
	switch {
	case base == "":
		return ""
	case len(sets) == 0:
		return base + "/"
	}
	kind, id, _ := strings.Cut(sets[0].String(), "/")
	return base + "/" + kind + "/" + url.PathEscape(id)
}

// logSender stands in when no sender is configured.
type logSender struct{ log logrus.FieldLogger }

func (logSender) Name() string { return "log" }

func (s logSender) Send(_ context.Context, alert alerting.Alert) error {
	log := s.log.WithField("alert", alert.Name).WithField("severity", alert.Severity)
	if alert.Resolved {
		log.Info("RESOLVED: " + alert.Summary)
	} else {
		log.Warn("ALERT: " + alert.Summary + ". " + alert.Description)
	}
	return nil
}

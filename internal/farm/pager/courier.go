// Package pager carries alerts to their senders. Each sender has a goroutine
// of its own, so one that is slow or down delays nothing else.
package pager

import (
	"context"
	"errors"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/dsfarm/dsfarm/internal/base/pace"
	"github.com/dsfarm/dsfarm/internal/farm/metrics"
	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/internal/view"
	"github.com/dsfarm/dsfarm/pkg/alerting"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// Config says where alerts come from and go.
type Config struct {
	// Senders may be empty; alerts then go to Log.
	Senders []alerting.Sender
	View    *view.View
	// BaseURL, if set, is the address of the pages that alerts link to.
	BaseURL string
	Log     logrus.FieldLogger
	Metrics *metrics.Registry
}

// Courier delivers the alerts that are stored in Consul.
type Courier struct {
	cfg   Config
	bells []pace.Bell
}

// New returns a courier that has not begun.
func New(cfg Config) *Courier {
	if len(cfg.Senders) == 0 {
		cfg.Senders = []alerting.Sender{logSender{cfg.Log}}
	}
	c := &Courier{cfg: cfg}
	for _, sender := range cfg.Senders {
		c.bells = append(c.bells, pace.NewBell())
		c.count(sender, "alerts_sent_total", 0)
		c.count(sender, "alert_failures_total", 0)
	}
	return c
}

// Names returns the senders' names.
func (c *Courier) Names() []string {
	var names []string
	for _, sender := range c.cfg.Senders {
		names = append(names, sender.Name())
	}
	return names
}

// Wake says that the stored alerts have changed.
func (c *Courier) Wake() {
	for _, bell := range c.bells {
		bell.Ring()
	}
}

// Run delivers until ctx ends. fence checks that this farm is still the leader.
func (c *Courier) Run(ctx context.Context, fence kv.Op) {
	var group sync.WaitGroup
	for i, sender := range c.cfg.Senders {
		group.Go(func() { newRoute(c, sender, c.bells[i], fence).run(ctx) })
	}
	group.Wait()
}

var counterHelp = map[string]string{
	"alerts_sent_total":    "Triggers, repeats and resolves that a sender accepted.",
	"alert_failures_total": "Attempts that a sender failed or refused.",
}

func (c *Courier) count(sender alerting.Sender, name string, n int64) {
	c.cfg.Metrics.Counter(name, counterHelp[name], metrics.Label{Name: "sender", Value: sender.Name()}).Inc(n)
}

// outcome is how one attempt went.
type outcome uint8

const (
	delivered outcome = iota
	// failed is worth another attempt, and refused is not.
	failed
	refused
)

// newRetry paces a failing sender. PagerDuty allows about two events a second.
func newRetry() pace.Backoff { return pace.Backoff{Min: time.Second, Max: time.Minute} }

// send makes one attempt. After a failure it waits until the next is in order.
func (c *Courier) send(ctx context.Context, sender alerting.Sender, alert alerting.Alert, retry *pace.Backoff) outcome {
	err := sender.Send(ctx, alert)
	if err == nil {
		c.count(sender, "alerts_sent_total", 1)
		retry.Reset()
		return delivered
	}
	if ctx.Err() != nil {
		return failed
	}
	c.count(sender, "alert_failures_total", 1)
	log := c.cfg.Log.WithError(err).WithField("sender", sender.Name()).WithField("alert", alert.Key)
	wait := retry.Next()
	if failure, ok := errors.AsType[*alerting.SendError](err); ok {
		if failure.Permanent {
			log.Error("the sender refuses the alert; mend its configuration and restart the farm: " + alert.Summary)
			return refused
		}
		wait = max(wait, failure.RetryAfter)
	}
	log.Warn("could not send the alert; trying again")
	_ = pace.Sleep(ctx, wait)
	return failed
}

// link returns the address of the page about an alert's sets.
func (c *Courier) link(sets []types.SetRef) string {
	base := strings.TrimSuffix(c.cfg.BaseURL, "/")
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

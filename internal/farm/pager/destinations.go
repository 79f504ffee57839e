package pager

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/time/rate"

	"github.com/dsfarm/dsfarm/internal/base/pace"
	"github.com/dsfarm/dsfarm/internal/spec/farmconfig"
	"github.com/dsfarm/dsfarm/internal/store/alertbook"
	"github.com/dsfarm/dsfarm/pkg/alerting"
)

// destination is one place that alerts go to, for as long as the farm runs.
type destination struct {
	id     alertbook.DestinationID
	sender atomic.Pointer[farmconfig.Sender]
	// retired is set while farm.yaml does not name it. It then gets only resolves.
	retired atomic.Bool
	// turn spaces out the messages of every goroutine.
	turn *rate.Limiter
	// stored and direct ring when there may be an alert of that sort to send.
	stored, direct pace.Bell
}

// retiredAttempts bounds the tries at a retired destination, which may be gone for good.
const retiredAttempts = 5

func (d *destination) repeater() (alerting.Repeater, bool) {
	repeater, ok := d.sender.Load().Sender.(alerting.Repeater)
	return repeater, ok
}

// copies returns what the destination is sent of an alert. Alertmanager routes by
// labels itself, so it needs a copy for each owner. To the others they would be one alert twice.
func (d *destination) copies(record alertbook.Record, alert alerting.Alert, delivery alertbook.Delivery) []alerting.Alert {
	copies := record.Copies(alert, delivery)
	if _, byLabels := d.repeater(); !byLabels {
		return copies[:1]
	}
	return copies
}

// settings is what one reading of farm.yaml made. It never changes.
type settings struct {
	routing alertbook.Routing
	baseURL string
	names   []string
	// destinations begins with all those of the settings before.
	destinations []*destination
	// replaced is closed once there are newer settings.
	replaced chan struct{}
}

func (s *settings) known() (all []alertbook.Destination) {
	for _, d := range s.destinations {
		all = append(all, d.sender.Load().To)
	}
	return all
}

// Configure says where alerts go from now on. Calls must not overlap.
func (c *Courier) Configure(file farmconfig.Config) {
	if len(file.Routing.Default) == 0 {
		log := farmconfig.Sender{Sender: logSender{c.cfg.Log}, To: alertbook.Destination{ID: "log", Name: "log"}}
		file.Senders, file.Routing.Default = append(slices.Clone(file.Senders), log), []alertbook.Destination{log.To}
	}
	old := c.settings.Load()
	s := &settings{routing: file.Routing, baseURL: file.ExternalURL, destinations: slices.Clone(old.destinations), replaced: make(chan struct{})}
	for _, sender := range file.Senders {
		at := slices.IndexFunc(s.destinations, func(d *destination) bool { return d.id == sender.To.ID })
		if at < 0 {
			at = len(s.destinations)
			s.destinations = append(s.destinations, &destination{
				id: sender.To.ID, turn: rate.NewLimiter(rate.Every(sender.Gap), 1), stored: pace.NewBell(), direct: pace.NewBell(),
			})
		}
		s.destinations[at].sender.Store(&sender)
		s.names = append(s.names, sender.Name())
		c.count(sender, "alerts_sent_total", 0)
		c.count(sender, "alert_failures_total", 0)
	}
	for _, d := range s.destinations {
		d.retired.Store(!slices.ContainsFunc(file.Senders, func(sender farmconfig.Sender) bool { return sender.To.ID == d.id }))
	}
	c.settings.Store(s)
	close(old.replaced)
	c.Wake()
}

// each runs work for every destination, present and to come, until ctx ends.
func (c *Courier) each(ctx context.Context, work func(*destination)) {
	var group sync.WaitGroup
	defer group.Wait()
	for begun := 0; ; {
		s := c.settings.Load()
		for _, d := range s.destinations[begun:] {
			group.Go(func() { work(d) })
		}
		begun = len(s.destinations)
		select {
		case <-s.replaced:
		case <-ctx.Done():
			return
		}
	}
}

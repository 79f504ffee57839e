package pager

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/dsfarm/dsfarm/internal/store/alertbook"
	"github.com/dsfarm/dsfarm/pkg/alerting"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// Direct carries one alert that cannot be stored, because it is about Consul.
type Direct struct {
	courier *Courier

	mu sync.Mutex
	// latest is the last thing that each destination was to be told.
	latest map[*destination]*alerting.Alert
}

// Direct returns a channel that has nothing to send yet. A courier may have one.
func (c *Courier) Direct() *Direct {
	return &Direct{courier: c, latest: map[*destination]*alerting.Alert{}}
}

// Set has the alert sent once more, in place of any not yet sent. A resolve goes
// where the triggers went, and with their labels.
func (d *Direct) Set(alert alerting.Alert) {
	s := d.courier.settings.Load()
	alert.Labels = alertbook.NewAudience(alert, *d.courier.datacenter.Load(), types.SetRef{}, nil).Labels
	routed := s.routing.For(alert.Labels)
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, to := range s.destinations {
		next, old := alert, d.latest[to]
		open := old != nil && !old.Resolved
		if open {
			next.Labels = old.Labels
		}
		if alert.Resolved && open || !alert.Resolved && slices.ContainsFunc(routed, func(r alertbook.Destination) bool { return r.ID == to.id }) {
			d.latest[to] = &next
			to.direct.Ring()
		}
	}
}

// Run sends until ctx ends.
func (d *Direct) Run(ctx context.Context) {
	d.courier.each(ctx, func(to *destination) {
		var (
			retry = newRetry()
			tried *alerting.Alert
			a     attempt
		)
		for ctx.Err() == nil {
			d.mu.Lock()
			alert := d.latest[to]
			d.mu.Unlock()
			if alert != tried {
				tried, a = alert, attempt{}
			}
			switch now := time.Now(); {
			case alert == nil || !a.sentAt.IsZero() || a.hopeless(to, now):
				to.direct.Wait(ctx, time.Hour)
			case now.Before(a.notBefore):
				to.direct.Wait(ctx, a.notBefore.Sub(now))
			case to.turn.Wait(ctx) == nil:
				d.courier.try(ctx, to, &a, &retry, *alert)
			}
		}
	})
}

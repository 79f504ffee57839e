package pager

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/dsfarm/dsfarm/internal/base/pace"
	"github.com/dsfarm/dsfarm/internal/fleet"
	"github.com/dsfarm/dsfarm/internal/store/alertbook"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/pkg/alerting"
	"github.com/dsfarm/dsfarm/pkg/labels"
)

const (
	mendTick = time.Second
	// lostAfter gives a lost record's owner time to store it again, so that an
	// incident whose cause lasts stays open.
	lostAfter = 10 * time.Second
	// resolvedKept is the age of the oldest snapshot whose restore opens
	// incidents again.
	resolvedKept = 7 * 24 * time.Hour
)

// Mend keeps the senders true when Consul forgets, as when it is emptied or a
// snapshot is restored. Every farm runs it until ctx ends, leader or not: the
// next leader may be too young to know what was lost.
func (c *Courier) Mend(ctx context.Context) {
	c.each(ctx, func(to *destination) {
		m := mender{to: to, known: map[string]*belief{}}
		retry := newRetry()
		corrections := func() []*belief {
			var all []alertbook.Stored
			c.cfg.View.Read(func(state *fleet.State) { all = state.Alerts.All() })
			return m.corrections(all, c.settings.Load().known(), time.Now())
		}
		for pace.Sleep(ctx, mendTick) == nil {
			// Only a fresh read is reason enough to tell a pager anything.
			for len(corrections()) > 0 && to.turn.Wait(ctx) == nil && c.cfg.View.Sync(ctx, string(keys.Alerts)) == nil {
				if due := corrections(); len(due) > 0 {
					b, alert := due[0], due[0].Alert
					alert.Resolved = !b.Resolved
					c.try(ctx, to, &b.attempt, &retry, alert)
					if !b.sentAt.IsZero() || b.hopeless(to, time.Now()) {
						*b = belief{Alert: alert, at: time.Now()}
					}
				}
			}
		}
	})
}

// mender holds what one destination is believed to have.
type mender struct {
	to *destination
	// known is by what the destination takes for an alert's identity.
	known map[string]*belief
}

type belief struct {
	// Resolved is set only once the sender has the resolve.
	alerting.Alert
	at time.Time
	// attempt is that of the correction.
	attempt
}

func (m *mender) identity(alert alerting.Alert) string {
	if _, byLabels := m.to.repeater(); byLabels {
		return alert.Key + " " + labels.Set(alert.Labels).String()
	}
	return alert.Key
}

// corrections takes in the stored alerts, and returns the beliefs whose opposite the
// sender must be told, though no record calls for it.
func (m *mender) corrections(all []alertbook.Stored, destinations []alertbook.Destination, now time.Time) (due []*belief) {
	for _, stored := range all {
		delivery, ok := stored.Adopted(destinations).DeliveryTo(m.to.id)
		if !ok || delivery.Grouped {
			continue
		}
		receipt := stored.Receipts[delivery.Sender]
		for _, alert := range m.to.copies(stored.Record, stored.Alert, delivery) {
			old, had := m.known[m.identity(alert)]
			switch over := alert.Resolved && receipt == alertbook.Resolved; {
			case had && over && alert.StartsAt.Before(old.StartsAt):
				// The record is of an earlier incident, and says nothing of this one.
			case had && old.Resolved && !alert.Resolved && receipt == alertbook.Triggered && !alert.StartsAt.After(old.StartsAt):
				old.Alert, old.Resolved = alert, true
				due = append(due, old)
			default:
				alert.Resolved = over
				m.known[m.identity(alert)] = &belief{Alert: alert, at: now}
			}
		}
	}
	maps.DeleteFunc(m.known, func(_ string, b *belief) bool { return b.Resolved && now.Sub(b.at) > resolvedKept })
	for _, b := range m.known {
		if !b.Resolved && now.Sub(b.at) >= lostAfter {
			due = append(due, b)
		}
	}
	return slices.DeleteFunc(due, func(b *belief) bool { return now.Before(b.notBefore) || b.Resolved && m.to.retired.Load() })
}

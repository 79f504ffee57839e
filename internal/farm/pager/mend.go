package pager

import (
	"context"
	"maps"
	"sync"
	"time"

	"github.com/dsfarm/dsfarm/internal/base/pace"
	"github.com/dsfarm/dsfarm/internal/fleet"
	"github.com/dsfarm/dsfarm/internal/store/alertbook"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/pkg/alerting"
)

const (
	mendTick = time.Second
	// linger keeps a finished record until every farm has seen it. A farm can then
	// tell one that the leader deleted from one that Consul lost.
	linger = 3 * mendTick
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
	var group sync.WaitGroup
	for _, sender := range c.cfg.Senders {
		group.Go(func() {
			known, retry := beliefs{}, newRetry()
			corrections := func() []alerting.Alert {
				var all []alertbook.Stored
				c.cfg.View.Read(func(state *fleet.State) { all = state.Alerts.All() })
				return known.corrections(all, sender.Name(), time.Now())
			}
			for pace.Sleep(ctx, mendTick) == nil {
				// Only a fresh read is reason enough to tell a pager anything.
				for len(corrections()) > 0 && c.cfg.View.Sync(ctx, string(keys.Alerts)) == nil {
					if due := corrections(); len(due) > 0 && c.send(ctx, sender, due[0], &retry) != failed {
						known[due[0].Key] = belief{due[0], time.Now()}
					}
				}
			}
		})
	}
	group.Wait()
}

// beliefs holds what one sender is believed to have, by alert key.
type beliefs map[string]belief

type belief struct {
	// Resolved is set only once the sender has the resolve.
	alerting.Alert
	at time.Time
}

// corrections takes in the stored alerts, and returns what the sender must be told
// that no record calls for.
func (known beliefs) corrections(all []alertbook.Stored, sender string, now time.Time) (due []alerting.Alert) {
	for _, stored := range all {
		old, had := known[stored.Key]
		receipt := stored.Receipts[sender]
		switch over := stored.Resolved && receipt == alertbook.Resolved; {
		case had && over && stored.StartsAt.Before(old.StartsAt):
			// The record is of an earlier incident, and says nothing of this one.
		case had && old.Resolved && !stored.Resolved && receipt == alertbook.Triggered && !stored.StartsAt.After(old.StartsAt):
			due = append(due, stored.Alert)
		default:
			stored.Resolved = over
			known[stored.Key] = belief{stored.Alert, now}
		}
	}
	maps.DeleteFunc(known, func(_ string, b belief) bool { return b.Resolved && now.Sub(b.at) > resolvedKept })
	for _, b := range known {
		if !b.Resolved && now.Sub(b.at) >= lostAfter {
			b.Resolved = true
			due = append(due, b.Alert)
		}
	}
	return due
}

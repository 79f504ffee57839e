package pager

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/dsfarm/dsfarm/internal/base/pace"
	"github.com/dsfarm/dsfarm/internal/consul"
	"github.com/dsfarm/dsfarm/internal/fleet"
	"github.com/dsfarm/dsfarm/internal/store/alertbook"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/pkg/alerting"
)

// routeTick is how often a route looks for repeats that are due.
const routeTick = 5 * time.Second

// route delivers the stored alerts to one sender.
type route struct {
	*Courier
	sender alerting.Sender
	bell   pace.Bell
	fence  kv.Op
	retry  pace.Backoff
	// attempts is by Consul key.
	attempts map[string]*attempt
	// pause is how long the route can wait when it has no task.
	pause time.Duration
}

// attempt is how the telling of one thing about one alert has gone.
type attempt struct {
	opened   time.Time
	receipt  alertbook.Receipt
	failures int
	refused  bool
	// sentAt is set once the sender has it, even if Consul has no receipt yet.
	sentAt time.Time
	// finishedAt is when every sender was first seen to have the resolve.
	finishedAt time.Time
}

// task is the next thing to do for an alert.
type task struct {
	*attempt
	stored alertbook.Stored
	alert  alerting.Alert
	send   bool
}

func newRoute(c *Courier, sender alerting.Sender, bell pace.Bell, fence kv.Op) *route {
	return &route{Courier: c, sender: sender, bell: bell, fence: fence, retry: newRetry()}
}

func (r *route) run(ctx context.Context) {
	retry := pace.Backoff{Min: 20 * time.Millisecond, Max: 5 * time.Second}
	for ctx.Err() == nil {
		t, ok := r.next(time.Now())
		if !ok {
			r.bell.Wait(ctx, r.pause)
			continue
		}
		err := r.carry(ctx, t)
		if err == nil {
			retry.Reset()
			continue
		}
		if consul.IsConflict(err) {
			_ = r.cfg.View.Sync(ctx, keys.Leader, string(keys.Alerts)) // the view reports its own faults
		}
		_ = retry.Wait(ctx)
	}
}

// next returns the most urgent task among those that have failed least.
func (r *route) next(now time.Time) (best task, found bool) {
	var all []alertbook.Stored
	r.cfg.View.Read(func(state *fleet.State) { all = state.Alerts.All() })
	attempts := make(map[string]*attempt, len(all))
	r.pause = routeTick
	for _, stored := range all {
		alert, receipt, due := stored.Due(r.sender.Name())
		a := r.attempts[stored.Entry.Key]
		if a == nil || a.receipt != receipt || !a.opened.Equal(stored.StartsAt) {
			a = &attempt{opened: stored.StartsAt, receipt: receipt}
		}
		attempts[stored.Entry.Key] = a

		t := task{attempt: a, stored: stored, alert: alert}
		switch repeater, repeats := r.sender.(alerting.Repeater); {
		case a.refused && !stored.Resolved:
			continue
		case due:
			t.send = a.sentAt.IsZero() && !a.refused
		case !stored.Resolved && repeats && now.Sub(a.sentAt) >= repeater.RepeatEvery():
			t.send = true
		case !r.finished(stored.Record):
			continue
		default:
			a.finishedAt = cmp.Or(a.finishedAt, now)
			if left := linger - now.Sub(a.finishedAt); left > 0 {
				r.pause = min(r.pause, left)
				continue
			}
		}
		if !found || t.failures < best.failures {
			best, found = t, true
		}
	}
	r.attempts = attempts
	return best, found
}

// finished reports whether every sender has been told that the alert is over.
func (r *route) finished(record alertbook.Record) bool {
	return record.Resolved && !slices.ContainsFunc(r.Names(), func(name string) bool { return record.Receipts[name] != alertbook.Resolved })
}

// carry sends an alert, stores its receipt, or deletes it. Only Consul's errors are returned.
func (r *route) carry(ctx context.Context, t task) error {
	entry := t.stored.Entry
	if t.send {
		// A deposed leader that triggered what the new one has resolved would
		// leave an incident open for good.
		if _, err := r.cfg.View.Commit(ctx, r.fence, kv.Unchanged(entry.Key, entry.ModifyIndex)); err != nil {
			return err
		}
		t.alert.URL = r.link(t.stored.Sets)
		switch r.send(ctx, r.sender, t.alert, &r.retry) {
		case delivered:
			t.sentAt, t.failures = time.Now(), 0
		case refused:
			t.refused = true
		case failed:
			t.failures++
		}
		return nil
	}
	if r.finished(t.stored.Record) {
		_, err := r.cfg.View.Commit(ctx, r.fence, kv.Remove(entry.Key, entry.ModifyIndex))
		return err
	}
	receipts := map[string]alertbook.Receipt{}
	maps.Copy(receipts, t.stored.Receipts)
	receipts[r.sender.Name()] = t.receipt
	if t.refused {
		receipts[r.sender.Name()] = alertbook.Resolved // it is over, and can never be told
	}
	t.stored.Receipts = receipts
	_, err := r.cfg.View.Commit(ctx, r.fence, t.stored.Op())
	return err
}

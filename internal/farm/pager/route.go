package pager

import (
	"cmp"
	"context"
	"maps"
	"time"

	"github.com/dsfarm/dsfarm/internal/base/pace"
	"github.com/dsfarm/dsfarm/internal/consul"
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
	to       *destination
	fence    kv.Op
	retry    pace.Backoff
	attempts map[telling]*attempt
	// pause is how long the route can wait when it has no task.
	pause time.Duration
}

// telling is one thing to be said about one alert.
type telling struct {
	key string
	// opened and addressed are in Unix nanoseconds.
	opened, addressed int64
	receipt           alertbook.Receipt
}

// task is the next thing to do for an alert: to send it, or else to store a receipt.
type task struct {
	*attempt
	stored   alertbook.Stored
	delivery alertbook.Delivery
	alert    alerting.Alert
	receipt  alertbook.Receipt
	send     bool
}

func (r *route) run(ctx context.Context) {
	retry := pace.Backoff{Min: 20 * time.Millisecond, Max: 5 * time.Second}
	for ctx.Err() == nil {
		t, ok := r.next(time.Now())
		if !ok {
			r.to.stored.Wait(ctx, r.pause)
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
	desk, _ := r.desk()
	attempts := map[telling]*attempt{}
	r.pause = routeTick
	retired := r.to.retired.Load()
	repeater, repeats := r.to.repeater()
	for _, stored := range desk.Records {
		delivery, ok := stored.DeliveryTo(r.to.id)
		if !ok || delivery.Grouped {
			continue
		}
		alert, receipt, due := stored.Due(delivery.Sender)
		_, silenced := desk.Silences.Covering(stored.Record)
		quiet := silenced || retired
		if quiet && stored.Resolved {
			// A trigger with no receipt may still have arrived.
			alert, receipt = stored.Alert, alertbook.Resolved
		}
		what := telling{stored.Entry.Key, stored.StartsAt.UnixNano(), delivery.At.UnixNano(), receipt}
		attempts[what] = cmp.Or(r.attempts[what], &attempt{})

		t := task{attempt: attempts[what], stored: stored, delivery: delivery, alert: alert, receipt: receipt}
		switch {
		case due && !t.sentAt.IsZero():
		case due && stored.Resolved && t.hopeless(r.to, now):
			t.receipt = alertbook.Resolved // it is over, and can never be told
		case now.Before(t.notBefore):
			r.pause = min(r.pause, t.notBefore.Sub(now))
			continue
		case due && (stored.Resolved || !quiet):
			t.send = true
		case !due && !stored.Resolved && !retired && repeats && now.Sub(t.sentAt) >= repeater.RepeatEvery():
			t.send = true
		default:
			continue
		}
		if !found || t.failures < best.failures {
			best, found = t, true
		}
	}
	r.attempts = attempts
	return best, found
}

// carry sends an alert or stores its receipt. Only Consul's errors are returned.
func (r *route) carry(ctx context.Context, t task) error {
	if !t.send {
		receipts := map[string]alertbook.Receipt{}
		maps.Copy(receipts, t.stored.Receipts)
		receipts[t.delivery.Sender] = t.receipt
		t.stored.Receipts = receipts
		_, err := r.cfg.View.Commit(ctx, r.fence, t.stored.Op())
		return err
	}
	if err := r.to.turn.Wait(ctx); err != nil {
		return err
	}
	// A deposed leader that triggered what the new one has resolved would
	// leave an incident open for good.
	if _, err := r.cfg.View.Commit(ctx, r.fence, kv.Unchanged(t.stored.Entry.Key, t.stored.Entry.ModifyIndex)); err != nil {
		return err
	}
	t.alert.URL = r.link(t.stored.Sets)
	r.try(ctx, r.to, t.attempt, &r.retry, r.to.copies(t.stored.Record, t.alert, t.delivery)...)
	return nil
}

package pager

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/dsfarm/dsfarm/internal/base/pace"
	"github.com/dsfarm/dsfarm/pkg/alerting"
)

const (
	// A refusal may be a proxy's passing fault or a wrong key, so the pauses start short and grow long.
	firstRefusalPause = 10 * time.Second
	lastRefusalPause  = 3 * time.Minute
	// refusedFor is how long a sender may refuse an alert that is over.
	refusedFor = 24 * time.Hour
)

// attempt is how the telling of one thing to one destination has gone.
type attempt struct {
	// sentAt is set once the sender has it, even if Consul has no receipt yet.
	sentAt time.Time
	// failures counts the refusals too.
	failures int
	// refusedAt is the first refusal, and notBefore the end of the pause after the last.
	refusedAt, notBefore time.Time
}

// hopeless reports whether to give up on an alert that is over.
func (a *attempt) hopeless(to *destination, now time.Time) bool {
	return to.retired.Load() && a.failures >= retiredAttempts || !a.refusedAt.IsZero() && now.Sub(a.refusedAt) >= refusedFor
}

// newRetry paces a failing sender. PagerDuty allows about two events a second.
func newRetry() pace.Backoff { return pace.Backoff{Min: time.Second, Max: time.Minute} }

// try sends the copies of an alert once. A failure is the sender's, so try waits it out.
// A refusal may be this alert's alone, so it holds up no other.
func (c *Courier) try(ctx context.Context, to *destination, a *attempt, retry *pace.Backoff, copies ...alerting.Alert) {
	sender := to.sender.Load()
	for _, alert := range copies {
		err := sender.Send(ctx, alert)
		if err == nil {
			c.count(sender, "alerts_sent_total", 1)
			continue
		}
		if ctx.Err() != nil {
			return
		}
		a.failures++
		c.count(sender, "alert_failures_total", 1)
		log := c.cfg.Log.WithError(err).WithField("sender", sender.Name()).WithField("alert", alert.Key)
		failure, _ := errors.AsType[*alerting.SendError](err)
		failure = cmp.Or(failure, &alerting.SendError{})
		if !failure.Permanent {
			log.Warn("could not send the alert; trying again")
			_ = pace.Sleep(ctx, max(retry.Next(), failure.RetryAfter))
			return
		}
		now := time.Now()
		a.refusedAt = cmp.Or(a.refusedAt, now)
		pause := min(max(now.Sub(a.refusedAt), cmp.Or(c.cfg.RefusalPause, firstRefusalPause)), lastRefusalPause).Round(time.Millisecond)
		a.notBefore = now.Add(pause)
		log.Errorf("the sender refuses the alert; trying again in %s. If farm.yaml is at fault, mend it and reload the farms: %s", pause, alert.Summary)
		return
	}
	retry.Reset()
	*a = attempt{sentAt: time.Now()}
}

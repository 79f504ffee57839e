package plan

import (
	"time"

	"github.com/dsfarm/dsfarm/internal/base/pace"
)

// patience is how long a planner watches before it believes that a limit has
// passed, so that nodes have time to report after an outage of Consul.
const patience = 30 * time.Second

// timer is the time at which something began, as an offset from the planner's
// first plan, or zero while it is not so. A node has several, and a time.Time is
// three times the size.
type timer int64

// longAgo is a timer that has run out.
const longAgo = timer(-100 * 365 * 24 * time.Hour)

// clock is the time of one plan. It notes each deadline that it is asked about,
// so that the next plan can be made when the first of them passes.
type clock struct {
	// began is the time of the planner's first plan, and resumed that or the end
	// of the last outage.
	began, resumed time.Time
	now, syncedAt  time.Time

	next      time.Time
	needsSync bool
}

func (c *clock) Now() time.Time { return c.now }

// at adds one, so that the first plan's own time is not zero.
func (c *clock) at(t time.Time) timer { return timer(t.Sub(c.began)) + 1 }

func (c *clock) timeOf(t timer) time.Time { return c.began.Add(time.Duration(t - 1)) }

// run starts a timer when a thing becomes so, and clears it when that ends.
func (c *clock) run(t timer, so bool) timer {
	switch {
	case !so:
		return 0
	case t == 0:
		return c.at(c.now)
	default:
		return t
	}
}

// age returns how long a timer has run, and asks for no other plan.
func (c *clock) age(t timer) time.Duration { return time.Duration(c.at(c.now) - t) }

// lasted reports whether a timer runs, and has for d.
func (c *clock) lasted(t timer, d time.Duration) bool {
	return t != 0 && (c.age(t) >= d || c.Elapsed(c.timeOf(t), d))
}

// Elapsed is lasted for a time that is stored.
func (c *clock) Elapsed(since time.Time, d time.Duration) bool {
	due := since.Add(d)
	if !c.now.Before(due) {
		return true
	}
	c.wakeAt(due)
	return false
}

func (c *clock) Watched(limit time.Duration) bool { return c.Elapsed(c.resumed, min(limit, patience)) }

func (c *clock) wakeAt(due time.Time) { c.next = pace.Earliest(c.next, due) }

// synced reports whether the view has every change made before a timer began.
// If not, it asks for that.
func (c *clock) synced(t timer) bool {
	ok := !c.syncedAt.Before(c.timeOf(t))
	c.needsSync = c.needsSync || !ok
	return ok
}

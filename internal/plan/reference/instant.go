package reference

import "time"

// instant is a time as an offset from the planner's first round, or zero for
// none. A row has several, and a time.Time is three times the size.
type instant int64

// longAgo starts a timer that has run out.
const longAgo = instant(-100 * 365 * 24 * time.Hour)

func (i instant) IsZero() bool { return i == 0 }

// instantOf adds one, so that the first round's own time is not zero.
func (p *Planner) instantOf(t time.Time) instant { return instant(t.Sub(p.began)) + 1 }

func (p *Planner) timeOf(i instant) time.Time { return p.began.Add(time.Duration(i - 1)) }

// time starts a timer when a thing becomes so, and clears it when it ends.
func (r *round) time(since *instant, so bool) {
	if !so {
		*since = 0
	} else if since.IsZero() {
		*since = r.instant
	}
}

// age returns how long a timer has run.
func (r *round) age(since instant) time.Duration { return time.Duration(r.instant - since) }

// lasted reports whether a timer has run for d. If not, it asks for another plan
// when it will have.
func (r *round) lasted(since instant, d time.Duration) bool {
	return r.age(since) >= d || r.elapsed(r.timeOf(since), d)
}

// elapsed is lasted for a time that is stored.
func (r *round) elapsed(since time.Time, d time.Duration) bool {
	due := since.Add(d)
	if !r.now.Before(due) {
		return true
	}
	r.wakeAt(due)
	return false
}

// wakeAt asks for another plan at a time.
func (r *round) wakeAt(due time.Time) {
	if r.plan.Next.IsZero() || due.Before(r.plan.Next) {
		r.plan.Next = due
	}
}

// synced reports whether the state has every change made before a timer began.
// If not, it asks for that.
func (r *round) synced(since instant) bool {
	ok := r.previewing || !r.in.SyncedAt.Before(r.timeOf(since))
	r.plan.NeedsSync = r.plan.NeedsSync || !ok
	return ok
}

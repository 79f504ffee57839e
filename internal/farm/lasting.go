package farm

import (
	"time"

	"github.com/dsfarm/dsfarm/internal/base/pace"
)

// lasting tells which things have been so at every look for some time.
type lasting[K comparable] struct {
	since map[K]time.Time
}

// see takes the things that are so now. It returns those that have been for long
// enough, and when the next will have been.
func (l *lasting[K]) see(things []K, enough time.Duration, now time.Time) (lasted []K, next time.Time) {
	return l.seeEach(things, func(K) time.Duration { return enough }, now)
}

// seeEach is see for things that each have their own time.
func (l *lasting[K]) seeEach(things []K, enough func(K) time.Duration, now time.Time) (lasted []K, next time.Time) {
	since := make(map[K]time.Time, len(things))
	for _, thing := range things {
		since[thing] = now
		if earlier, seen := l.since[thing]; seen {
			since[thing] = earlier
		}
		if due := since[thing].Add(enough(thing)); now.Before(due) {
			next = pace.Earliest(next, due)
		} else {
			lasted = append(lasted, thing)
		}
	}
	l.since = since
	return lasted, next
}

// until returns how long it is to a time, but at most limit, which a zero time gives.
func until(t time.Time, limit time.Duration) time.Duration {
	if t.IsZero() {
		return limit
	}
	return min(limit, time.Until(t))
}

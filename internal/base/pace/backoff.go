// Package pace says when to try again: after a pause that doubles, is capped and
// has jitter, or when another goroutine rings a bell.
package pace

import (
	"context"
	"math"
	"math/rand/v2"
	"time"
)

const (
	defaultMin = 100 * time.Millisecond
	defaultMax = 30 * time.Second
)

// Backoff yields the pauses between attempts at one operation.
// The zero value is ready to use. It is not safe for concurrent use.
type Backoff struct {
	// Min is the first pause, before jitter. Zero means 100ms.
	Min time.Duration
	// Max is never exceeded, jitter included. Zero means 30s, or Min if that is longer.
	Max time.Duration

	last time.Duration // the previous pause, before jitter
}

// Next returns the pause to take before the next attempt.
func (b *Backoff) Next() time.Duration {
	first, limit := b.Min, b.Max
	if first <= 0 {
		first = defaultMin
	}
	if limit <= 0 {
		limit = max(first, defaultMax)
	}
	switch {
	case b.last == 0:
		b.last = min(first, limit)
	case b.last > limit/2:
		b.last = limit
	default:
		b.last *= 2
	}
	pause := Jitter(b.last)
	if pause > limit {
		// Clamping would put half of all callers at exactly the limit, in step.
		pause = limit - (pause - limit)
	}
	return pause
}

// Reset makes the next pause the shortest again.
func (b *Backoff) Reset() { b.last = 0 }

// Wait sleeps for the next pause. It returns ctx's error if ctx ends first.
func (b *Backoff) Wait(ctx context.Context) error { return Sleep(ctx, b.Next()) }

// Sleep pauses for d. It returns ctx's error if ctx has ended, or ends first.
func Sleep(ctx context.Context, d time.Duration) error {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-ctx.Done():
	case <-timer.C:
	}
	return ctx.Err()
}

// Jitter returns d plus or minus up to 20%.
func Jitter(d time.Duration) time.Duration {
	spread := d / 5
	if spread <= 0 {
		return d
	}
	low := d - spread
	return low + min(rand.N(2*spread+1), math.MaxInt64-low)
}

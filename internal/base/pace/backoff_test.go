package pace

import (
	"context"
	"errors"
	"math"
	"testing"
	"testing/synctest"
	"time"
)

func TestPausesDoubleUpToTheCapAndStartOverAfterReset(t *testing.T) {
	b := Backoff{Min: time.Second, Max: 10 * time.Second}
	for range 100 {
		for i, seconds := range []int{1, 2, 4, 8, 10, 10} {
			want := time.Duration(seconds) * time.Second
			if got := b.Next(); got < want*8/10 || got > min(want*12/10, b.Max) {
				t.Fatalf("pause %d = %v, want about %v", i, got, want)
			}
		}
		b.Reset()
	}
}

func TestPausesAtTheCapStaySpreadOut(t *testing.T) {
	b := Backoff{Min: time.Minute, Max: time.Minute}
	seen := map[time.Duration]bool{}
	for range 100 {
		seen[b.Next()] = true
	}
	if len(seen) < 90 {
		t.Errorf("100 pauses took only %d values", len(seen))
	}
}

func TestOddBoundsStillPause(t *testing.T) {
	for _, b := range []Backoff{{}, {Min: -1, Max: -1}, {Min: time.Hour, Max: time.Second}, {Max: math.MaxInt64}} {
		for range 100 {
			if got := b.Next(); got <= 0 || (b.Max > 0 && got > b.Max) {
				t.Fatalf("%+v paused for %v", b, got)
			}
		}
	}
}

func TestWaitSleepsUntilThePauseOrTheContextEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 90*time.Second)
		defer cancel()
		b, start := Backoff{Min: time.Minute, Max: time.Hour}, time.Now()
		if err := b.Wait(ctx); err != nil || time.Since(start) < 48*time.Second {
			t.Fatalf("first wait: %v after %v", err, time.Since(start))
		}
		if err := b.Wait(ctx); !errors.Is(err, context.DeadlineExceeded) || time.Since(start) != 90*time.Second {
			t.Fatalf("second wait: %v after %v", err, time.Since(start))
		}
		if Sleep(ctx, 0) == nil {
			t.Error("Sleep ignored a context that had ended")
		}
	})
}

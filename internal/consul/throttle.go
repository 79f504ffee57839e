package consul

import (
	"context"
	"net/http"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/dsfarm/dsfarm/internal/base/pace"
)

const (
	// firstGap follows one refusal, and seven in a row reach maxGap.
	firstGap = 20 * time.Millisecond
	maxGap   = time.Second
	// A gap under leastGap is none.
	leastGap = time.Millisecond
)

// spacing is the least time between requests. It doubles when Consul refuses one,
// and shrinks with time and by a sixteenth with each that Consul takes. Under a
// steady limit, about one request in eight is therefore refused.
type spacing struct {
	gap             time.Duration
	setAt, raisedAt time.Time
}

func (s spacing) at(now time.Time) time.Duration {
	gap := faded(s.gap, now.Sub(s.setAt))
	if gap < leastGap {
		return 0
	}
	return gap
}

// after returns the spacing once a request that began earlier has its reply.
func (s spacing) after(status int, began, now time.Time) spacing {
	gap := s.at(now)
	switch {
	case !isRefusal(status):
		return spacing{gap: gap - gap/16, setAt: now, raisedAt: s.raisedAt}
	case began.Before(s.raisedAt):
		// It went out at the old pace, so its refusal says nothing of the new one.
		return s
	default:
		return spacing{gap: min(max(2*gap, firstGap), maxGap), setAt: now, raisedAt: now}
	}
}

// isRefusal reports whether a status asks for fewer requests.
func isRefusal(status int) bool {
	return status == http.StatusTooManyRequests || status == http.StatusServiceUnavailable
}

// throttle keeps all of a client's requests to one spacing.
type throttle struct {
	// turn lets one request at a time wait out the gap, first come first served,
	// so those behind it gain when the gap shrinks.
	turn *semaphore.Weighted

	mu      sync.Mutex
	spacing spacing
}

func (t *throttle) gap() time.Duration {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.spacing.at(time.Now())
}

func (t *throttle) observe(began time.Time, status int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.spacing = t.spacing.after(status, began, time.Now())
}

// wait returns when the next request may go.
func (t *throttle) wait(ctx context.Context) error {
	if t.gap() == 0 {
		return nil
	}
	if err := t.turn.Acquire(ctx, 1); err != nil {
		return err
	}
	defer t.turn.Release(1)
	return pace.Sleep(ctx, pace.Jitter(t.gap()))
}

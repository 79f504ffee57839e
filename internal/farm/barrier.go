package farm

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/dsfarm/dsfarm/internal/base/pace"
	"github.com/dsfarm/dsfarm/internal/store/keys"
)

// causes are the trees whose changes make pods go.
var causes = []string{string(keys.NodeLabels), string(keys.DaemonSets), string(keys.Controllers), string(keys.Approvals), keys.Deletions}

// barrier brings the view of the causes up to date in the background, so that a
// removal waits for the whole of a bulk change while new pods wait for nothing.
type barrier struct {
	work sync.WaitGroup

	mu      sync.Mutex
	running bool
	// passedAt is a time before which the view has every change.
	passedAt time.Time
}

func (b *barrier) passed() time.Time {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.passedAt
}

// raiseBarrier rings the child's bell once the view is up to date, or cannot be. The
// nodes' records are large, so they are read only for a removal that rests on them.
func (c *child) raiseBarrier(ctx context.Context, records bool) {
	b, trees, began := &c.barrier, causes, time.Now()
	if records {
		trees = slices.Concat(causes, []string{string(keys.Nodes), string(keys.Alives)})
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.running {
		return
	}
	b.running = true
	b.work.Go(func() {
		err := c.view.Sync(ctx, trees...)
		if err != nil {
			_ = pace.Sleep(ctx, pace.Jitter(time.Second)) // the view reports its own faults
		}
		b.mu.Lock()
		defer b.mu.Unlock()
		b.running = false
		if err == nil {
			b.passedAt = began
		}
		c.bell.Ring()
	})
}

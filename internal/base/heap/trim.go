package heap

import (
	"context"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"github.com/dsfarm/dsfarm/internal/base/pace"
)

const (
	trimEvery = 15 * time.Second
	// trimAfter is how much must have been allocated to make a collection worth its cost.
	trimAfter = 512 << 10
)

// Trim gives garbage back to the system until ctx ends. It is for a small process
// that mostly waits, where Go would keep more garbage than live data.
func Trim(ctx context.Context) {
	allocated := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	for last := uint64(0); pace.Sleep(ctx, trimEvery) == nil; {
		metrics.Read(allocated)
		if now := allocated[0].Value.Uint64(); now-last >= trimAfter {
			debug.FreeOSMemory()
			last = now
		}
	}
}

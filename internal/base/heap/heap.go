// Package heap fits the garbage collector to a process whose heap is mostly
// long-lived. Go's default lets garbage double the heap, which wastes memory
// when it is large and CPU when it is small. Tuning buys both a lower peak for a
// large fleet and a cheaper first placement, where a fixed GOGC buys only one.
package heap

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"github.com/dsfarm/dsfarm/internal/base/pace"
)

// headroom is the garbage allowed between two collections, within the bounds.
const (
	headroom               = 64 << 20
	minPercent, maxPercent = 40, 400
)

func percent(live uint64) int {
	return int(min(max(100*headroom/max(live, 1), minPercent), maxPercent)) //nolint:gosec // bounded
}

// Tune adjusts the collector until ctx ends. It does nothing if GOGC is set.
func Tune(ctx context.Context) {
	if os.Getenv("GOGC") != "" {
		return
	}
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	for last, err := 0, error(nil); err == nil; err = pace.Sleep(ctx, 200*time.Millisecond) {
		metrics.Read(live)
		if now := percent(live[0].Value.Uint64()); now != last {
			debug.SetGCPercent(now)
			last = now
		}
	}
}

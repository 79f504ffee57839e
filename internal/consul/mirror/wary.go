package mirror

import (
	"context"
	"time"
)

// Consul counts the watches of a process that has ended until they time out, so a
// few quick restarts could use up an address's connections. A mirror that may have
// such a forerunner is wary until those are gone: it watches no shard, and its
// watches are so short that they would outlast it by a small part of its own life.
const (
	// Linger is the longest that a watch outlasts its mirror.
	Linger = 160 * time.Second

	minWaryWait = 250 * time.Millisecond
	maxWaryWait = 5 * time.Second
)

// waryWait is how long the watches of a wary mirror of some age block.
func waryWait(age time.Duration) time.Duration { return min(max(age/4, minWaryWait), maxWaryWait) }

// treeWait is how long a watch of a whole tree blocks. It needs m.mu.
func (m *Mirror) treeWait() time.Duration {
	if m.wary {
		return waryWait(time.Since(m.began))
	}
	return longTreeWait
}

// relax ends the wariness when there is no more cause for it.
func (m *Mirror) relax(ctx context.Context) {
	select {
	case <-m.cfg.Alone:
	case <-time.After(Linger):
	case <-ctx.Done():
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.wary = false
	m.assignWatches(ctx)
}

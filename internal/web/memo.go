package web

import (
	"maps"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// memoLife is below the pages' polling period, so one tab never sees a repeat.
	memoLife = time.Second
	// memoSize bounds memory when every request differs.
	memoSize = 64
)

// memo shares each result among the callers that ask while it is being made, or
// within memoLife after. Its zero value is ready.
type memo[V any] struct {
	mu      sync.Mutex
	entries map[string]*memoEntry[V]
}

type memoEntry[V any] struct {
	value func() V
	made  atomic.Pointer[time.Time]
}

func (m *memo[V]) get(key string, build func() V) V {
	m.mu.Lock()
	maps.DeleteFunc(m.entries, func(_ string, e *memoEntry[V]) bool {
		made := e.made.Load()
		return made != nil && time.Since(*made) >= memoLife
	})
	entry := m.entries[key]
	if entry == nil {
		entry = &memoEntry[V]{}
		entry.value = sync.OnceValue(func() V {
			defer func() { entry.made.Store(new(time.Now())) }()
			return build()
		})
		if m.entries == nil {
			m.entries = map[string]*memoEntry[V]{}
		}
		if len(m.entries) < memoSize {
			m.entries[key] = entry
		}
	}
	m.mu.Unlock()
	return entry.value()
}

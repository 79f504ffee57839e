package web

import (
	"maps"
	"sync"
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
	// done is closed once value is set, or its build has panicked.
	done  chan struct{}
	value *V
	// made is zero until then. The memo's lock guards it.
	made time.Time
}

func (m *memo[V]) get(key string, build func() V) V {
	entry, first := m.claim(key)
	if first {
		defer func() {
			m.mu.Lock()
			defer m.mu.Unlock()
			entry.made = time.Now()
			close(entry.done)
		}()
		entry.value = new(build())
		return *entry.value
	}
	<-entry.done
	if entry.value == nil { // the first build panicked
		return build()
	}
	return *entry.value
}

func (m *memo[V]) claim(key string) (entry *memoEntry[V], first bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	maps.DeleteFunc(m.entries, func(_ string, e *memoEntry[V]) bool { return !e.made.IsZero() && time.Since(e.made) >= memoLife })
	entry = m.entries[key]
	if entry != nil {
		return entry, false
	}
	entry = &memoEntry[V]{done: make(chan struct{})}
	if m.entries == nil {
		m.entries = map[string]*memoEntry[V]{}
	}
	if len(m.entries) < memoSize {
		m.entries[key] = entry
	}
	return entry, true
}

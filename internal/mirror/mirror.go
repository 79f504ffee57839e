// Package mirror keeps a copy of Consul trees up to date and hands each change
// to one sink. It remembers keys and indexes only; the sink keeps the values.
package mirror

import (
	"context"
	"sync"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/dsfarm/dsfarm/internal/consul"
	"github.com/dsfarm/dsfarm/internal/keys"
	"github.com/dsfarm/dsfarm/internal/kv"
)

// Config says what to mirror.
type Config struct {
	Client *consul.Client
	Trees  []keys.Tree
	// Sink receives the changes of one read or one transaction together, one
	// call at a time. An entry that does not exist was deleted.
	Sink func([]kv.Entry)
	Log  logrus.FieldLogger
}

// Mirror follows a fixed list of trees.
type Mirror struct {
	cfg     Config
	watches []*watch

	// mu guards every watch's state and orders the calls to the sink.
	mu sync.Mutex
	// clock ticks for each read begun and each write noted. It tells whether a
	// read began after some event, which Consul's indexes cannot: they go down
	// after a restore and when tombstones are collected.
	clock uint64
	// progress is closed and replaced whenever a read ends.
	progress chan struct{}
}

// New returns a mirror that has read nothing yet.
func New(cfg Config) *Mirror {
	m := &Mirror{cfg: cfg, progress: make(chan struct{})}
	for _, tree := range cfg.Trees {
		m.watches = append(m.watches, newWatch(m, string(tree)))
	}
	return m
}

// Run follows the trees until ctx ends.
func (m *Mirror) Run(ctx context.Context) {
	var group sync.WaitGroup
	for _, w := range m.watches {
		group.Go(func() { w.run(ctx) })
		group.Go(func() { w.guard(ctx) })
	}
	group.Wait()
}

// Fault is a tree that cannot be read.
type Fault struct {
	Err   error
	Since time.Time
}

// Health reports whether every tree has been read whole, and the oldest fault
// that lasts. While there is a fault the copy is out of date.
func (m *Mirror) Health() (loaded bool, fault Fault) {
	m.mu.Lock()
	defer m.mu.Unlock()
	loaded = true
	for _, w := range m.watches {
		loaded = loaded && w.readAt > 0
		if w.fault.Err != nil && (fault.Err == nil || w.fault.Since.Before(fault.Since)) {
			fault = w.fault
		}
	}
	return loaded, fault
}

// Loaded waits until every tree has been read once.
func (m *Mirror) Loaded(ctx context.Context) error {
	return m.await(ctx, m.watches, 0, false)
}

// Sync returns once the sink has seen everything that was committed before the
// call under the given keys or trees; with none given, under all trees.
func (m *Mirror) Sync(ctx context.Context, prefixes ...string) error {
	m.mu.Lock()
	now := m.clock
	var due []*watch
	for _, w := range m.watches {
		if len(prefixes) == 0 || w.coversAny(prefixes) {
			due = append(due, w)
			w.hurry()
		}
	}
	m.mu.Unlock()
	return m.await(ctx, due, now, true)
}

// await waits until each watch has finished a read that began after a tick.
func (m *Mirror) await(ctx context.Context, watches []*watch, after uint64, failFast bool) error {
	for {
		m.mu.Lock()
		for len(watches) > 0 && watches[0].readAt > after {
			watches = watches[1:]
		}
		var err error
		if len(watches) > 0 && failFast && watches[0].failedAt > after {
			err = watches[0].fault.Err
		}
		progress := m.progress
		m.mu.Unlock()
		if len(watches) == 0 || err != nil {
			return err
		}
		select {
		case <-progress:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Commit runs a transaction and passes what it wrote to the sink at once, so
// that the writer never plans from a view without its own writes.
func (m *Mirror) Commit(ctx context.Context, ops ...kv.Op) ([]kv.Write, error) {
	writes, err := m.cfg.Client.Txn(ctx, ops...)
	if err != nil {
		return nil, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.clock++
	changes := make([]kv.Entry, 0, len(writes))
	for _, write := range writes {
		for _, w := range m.watches {
			if w.covers(write.Key) && w.known.note(write, m.clock) {
				changes = append(changes, write.Entry)
				if len(w.known.listed) == 0 {
					w.hurry() // the guard has no key to watch until a list shows one
				}
			}
		}
	}
	m.deliver(changes)
	return writes, nil
}

// deliver needs m.mu.
func (m *Mirror) deliver(changes []kv.Entry) {
	if len(changes) > 0 {
		m.cfg.Sink(changes)
	}
}

// announce needs m.mu.
func (m *Mirror) announce() {
	close(m.progress)
	m.progress = make(chan struct{})
}

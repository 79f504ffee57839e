package mirror

import (
	"context"
	"time"

	"github.com/dsfarm/dsfarm/internal/base/pace"
	"github.com/dsfarm/dsfarm/internal/consul"
	"github.com/dsfarm/dsfarm/internal/store/kv"
)

// watchdogEvery is how long a watch can sleep through a change.
const watchdogEvery = time.Second

// watchdog makes up for a trap: when a parent of a tree is deleted recursively, the
// tree's watches can sleep on until they time out. So whenever the store has
// changed, it reads one key of each tree, which such a delete would have taken.
func (m *Mirror) watchdog(ctx context.Context) {
	var last kv.Index
	for pace.Sleep(ctx, pace.Jitter(time.Duration(m.cfg.Client.Strain()*float64(watchdogEvery)))) == nil {
		first := m.trees[0]
		if !first.healthy(ctx) {
			return
		}
		// A key that is absent has the index of the whole store.
		probe, index, err := m.cfg.Client.Watch(ctx, first.prefix, consul.Wait{})
		if err != nil {
			first.stumble(ctx, err)
			continue
		}
		if index != last || probe.Exists() {
			for _, t := range m.trees {
				t.checkSentinel(ctx, index < last)
			}
		}
		last = index
	}
}

// checkSentinel asks for a sweep if one of the tree's keys is gone, or if the
// store has gone back in time.
func (t *tree) checkSentinel(ctx context.Context, rewound bool) {
	m := t.m
	m.mu.Lock()
	sentinel, found := t.sentinel()
	found = found && t.fault.Err == nil
	m.mu.Unlock()
	if found && !rewound {
		entry, _, err := m.cfg.Client.Watch(ctx, sentinel.key, consul.Wait{})
		rewound = err != nil || !entry.Exists()
	}
	if rewound {
		m.mu.Lock()
		defer m.mu.Unlock()
		t.hurry()
	}
}

func (t *tree) sentinel() (stamp, bool) {
	for _, s := range t.shards {
		if sentinel, ok := s.known.sentinel(); ok {
			return sentinel, true
		}
	}
	return t.strays.sentinel()
}

package mirror

import (
	"context"
	"errors"
	"time"

	"github.com/dsfarm/dsfarm/internal/base/pace"
)

const (
	// hotFor is how long a shard with no watch is polled after a change. A rollout
	// moves in name order, so the next change is likely to be there too.
	hotFor    = 5 * time.Second
	pollEvery = 500 * time.Millisecond
)

// Expect says that some keys are likely to change soon, so that their shards are
// polled for a while.
func (m *Mirror) Expect(keys ...string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	now := time.Now()
	for _, t := range m.trees {
		for _, key := range keys {
			if s := t.shardOf(key); s != nil {
				s.changedAt = now
			}
		}
	}
	m.heat.Ring()
}

func (m *Mirror) hotShards() (hot []*shard) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, t := range m.trees {
		for _, s := range t.shards {
			if t.sharded() && t.fault.Err == nil && !s.watched && time.Since(s.changedAt) < hotFor {
				hot = append(hot, s)
			}
		}
	}
	return hot
}

// poll checks the hot shards, one at a time, far more often than sweeps could.
func (m *Mirror) poll(ctx context.Context) {
	for pace.Sleep(ctx, pollEvery) == nil {
		hot := m.hotShards()
		if len(hot) == 0 {
			m.heat.Wait(ctx, time.Hour)
		}
		for _, s := range hot {
			visit := &sweep{tree: s.tree}
			err := visit.visit(ctx, errand{s, s.exact})
			if err != nil && !errors.Is(err, errRetired) {
				s.tree.stumble(ctx, err)
				break
			}
			_ = pace.Sleep(ctx, s.tree.pacer.charge(visit.cost))
		}
	}
}

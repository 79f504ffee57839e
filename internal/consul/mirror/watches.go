package mirror

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/dsfarm/dsfarm/internal/base/pace"
	"github.com/dsfarm/dsfarm/internal/consul"
)

// No blocking query is ever cancelled while the mirror runs. Consul keeps the
// connection of one until it times out, and counts it against the 200 that an
// address may have. So a watch that is no longer wanted keeps its place in the
// budget until it returns.
const (
	// longTreeWait is how long a watch of a whole tree blocks, and standingWait
	// that of a shard. A watch that times out returns its whole prefix.
	longTreeWait = 45 * time.Second
	standingWait = 2 * time.Minute
)

// spareWatches is what is left for shards once each tree has its own.
func (m *Mirror) spareWatches() int { return max(0, m.cfg.Limits.Watches-len(m.trees)) }

// quota is the most standing watches that a tree's shards may have.
func (t *tree) quota() int { return int(t.shape.Share * float64(t.m.spareWatches())) }

// wantsWatch returns how long a watch of the shard should block, or zero if the
// shard should have none. It needs Mirror.mu.
func (s *shard) wantsWatch() time.Duration {
	switch t := s.tree; {
	case s.retired || t.readAt == 0:
		return 0
	case !t.sharded():
		return t.m.treeWait()
	case s.bare || s.readAt == 0 || t.m.wary:
		return 0
	case s.standing:
		return standingWait
	default:
		return 0
	}
}

// assignWatches starts watches for the shards that want one, as far as the budget
// goes: in the order of the trees' shares, and largest first. It needs Mirror.mu.
func (m *Mirror) assignWatches(ctx context.Context) {
	var waiting []*shard
	for _, t := range m.trees {
		for _, s := range t.shards {
			if !s.watched && s.wantsWatch() > 0 {
				waiting = append(waiting, s)
			}
		}
	}
	slices.SortStableFunc(waiting, func(a, b *shard) int {
		return cmp.Or(cmp.Compare(b.tree.shape.Share, a.tree.shape.Share), cmp.Compare(b.known.listed.len(), a.known.listed.len()))
	})
	for _, s := range waiting {
		spends := 0
		if s.tree.sharded() {
			spends = 1
		}
		if ctx.Err() != nil || m.spent+spends > m.spareWatches() {
			continue
		}
		s.watched, m.spent = true, m.spent+spends
		m.watchers.Go(func() {
			s.watch(ctx)
			m.mu.Lock()
			s.watched, m.spent = false, m.spent-spends
			now := m.tick()
			m.assignWatches(ctx)
			m.mu.Unlock()
			// Sweeps have been leaving the shard to its watch, which may have
			// been resting when the last change came.
			if _, err := s.refresh(ctx, now); err != nil && !errors.Is(err, errRetired) {
				s.tree.stumble(ctx, err)
			}
		})
	}
}

// watch follows the shard with blocking queries for as long as it wants that. It
// leaves failures to the tree, so an outage costs one request a tree, not a shard.
func (s *shard) watch(ctx context.Context) {
	m := s.tree.m
	// An empty prefix has the index of the whole store, so its watch can return
	// for any write at all.
	idle := pace.Backoff{Min: 10 * time.Millisecond, Max: 250 * time.Millisecond}
	var last reading
	for s.tree.healthy(ctx) {
		s.tree.awaitLull(ctx)
		m.mu.Lock()
		wait := consul.Wait{Index: s.known.index, For: pace.Jitter(s.wantsWatch())}
		if last.doubtful || len(s.known.noted) > 0 {
			wait.Index = 0
		}
		m.mu.Unlock()
		if wait.For == 0 {
			return
		}
		var err error
		switch last, err = s.read(ctx, wait); {
		case errors.Is(err, errRetired):
			return
		case err != nil:
			s.tree.stumble(ctx, err)
		case last.idle:
			_ = idle.Wait(ctx)
		default:
			idle.Reset()
			_ = pace.Sleep(ctx, s.tree.pacer.charge(last.bytes))
		}
	}
}

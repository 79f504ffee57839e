package mirror

import (
	"cmp"
	"context"
	"slices"
	"strings"
)

// Everything in this file needs Mirror.mu.

const (
	// maxShards bounds the requests of one sweep.
	maxShards = 160
	// keysPerFolder is a guess, for a nested tree that has not been listed yet.
	keysPerFolder = 8
)

// reshape cuts the tree anew if its shards no longer fit its names.
func (t *tree) reshape(names []string) {
	t.consideredAt = t.size()
	size, limit := t.m.cfg.Limits.ShardKeys, maxShards
	if t.shape.Nested && t.consideredAt == 0 {
		size /= keysPerFolder
	} else if t.shape.Nested {
		size = size * len(names) / max(t.consideredAt, len(names))
	}
	if t.shape.Prompt {
		// Each of its shards should have a watch.
		limit = min(limit, max(1, int(t.shape.Share*float64(t.m.spareWatches()))))
	}
	current := make([]span, len(t.shards))
	for i, s := range t.shards {
		current[i] = s.span
	}
	ideal := partition(t.prefix, names, size, limit)
	now, covered := largest(current, names)
	best, _ := largest(ideal, names)
	if covered && len(t.strays.noted) == 0 && now <= 2*best && len(current) <= 2*len(ideal) && t.readAt > 0 {
		return
	}
	// A key that is known and gone needs a shard too, whose list will say so.
	if gone := t.namesMissingFrom(names); len(gone) > 0 {
		names = append(gone, names...)
		slices.Sort(names)
		ideal = partition(t.prefix, slices.Compact(names), size, limit)
	}
	t.adopt(ideal)
}

func (t *tree) namesMissingFrom(names []string) (missing []string) {
	var last string
	check := func(key string) {
		if end := strings.IndexByte(key[len(t.prefix):], '/'); t.shape.Nested && end >= 0 {
			key = key[:len(t.prefix)+end+1]
		}
		if key == last {
			return
		}
		last = key
		if _, found := slices.BinarySearch(names, key); !found {
			missing = append(missing, key)
		}
	}
	for _, s := range t.shards {
		for _, stamp := range s.known.listed {
			check(stamp.key)
		}
		for key := range s.known.noted {
			check(key)
		}
	}
	for key := range t.strays.noted {
		check(key)
	}
	return missing
}

// adopt gives the tree these shards, and hands each what is known of its keys.
func (t *tree) adopt(spans []span) {
	old := t.shards
	t.shards = make([]*shard, len(spans))
	for i, span := range spans {
		if at := slices.IndexFunc(old, func(s *shard) bool { return s.span == span }); at >= 0 {
			t.shards[i] = old[at]
			old = slices.Delete(old, at, at+1)
		} else {
			t.shards[i] = newShard(t, span)
		}
	}
	leftovers := []ledger{t.strays}
	t.strays = ledger{}
	for _, s := range old {
		s.retired = true
		s.unwatch()
		leftovers = append(leftovers, s.known)
	}
	for _, known := range leftovers {
		for _, stamp := range known.listed {
			heir := t.ledgerOf(stamp.key)
			heir.listed = append(heir.listed, stamp)
		}
		for key, note := range known.noted {
			t.ledgerOf(key).keep(key, note)
		}
	}
}

func (s *shard) unwatch() {
	if s.watched() {
		s.stopWatch()
		s.stopWatch = nil
	}
}

// spareWatches is what is left for shards once each tree has its two.
func (m *Mirror) spareWatches() int { return max(0, m.cfg.Limits.Watches-2*len(m.trees)) }

// assignWatches divides the spare watches among the shards. Within a tree they
// go to the shards that changed last, since a rollout moves in name order, and
// then to the largest.
func (m *Mirror) assignWatches(ctx context.Context) {
	spare, plain := m.spareWatches(), 0
	for _, t := range m.trees {
		if t.sharded() && t.shape.Share == 0 {
			plain++
		}
	}
	for _, t := range m.trees {
		if t.readAt > 0 && !t.sharded() {
			t.watchFirst(ctx, 1)
		} else if t.readAt > 0 && t.shape.Share > 0 {
			spare -= t.watchFirst(ctx, int(t.shape.Share*float64(spare)))
		}
	}
	for _, t := range m.trees {
		if t.readAt > 0 && t.sharded() && t.shape.Share == 0 {
			spare -= t.watchFirst(ctx, spare/plain)
			plain--
		}
	}
}

// watchFirst watches at most quota shards, and returns how many.
func (t *tree) watchFirst(ctx context.Context, quota int) (watched int) {
	ranked := slices.SortedStableFunc(slices.Values(t.shards), func(a, b *shard) int {
		return cmp.Or(b.changedAt.Compare(a.changedAt), cmp.Compare(len(b.known.listed), len(a.known.listed)))
	})
	for _, s := range ranked {
		if watched == quota || t.sharded() && (s.bare || s.readAt == 0) {
			if s.watched() {
				s.unwatch()
				t.recheck()
			}
			continue
		}
		if watched++; !s.watched() {
			watchCtx, stop := context.WithCancel(ctx)
			s.stopWatch = stop
			t.m.watchers.Go(func() { s.watch(watchCtx) })
		}
	}
	return watched
}

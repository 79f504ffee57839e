package mirror

import (
	"slices"
	"strings"
)

// Everything in this file needs Mirror.mu.

// keysPerFolder is a guess, for a nested tree that has not been listed yet.
const keysPerFolder = 8

// reshape cuts the tree anew if its shards no longer fit its names. It reports
// whether some name was outside all of them.
func (t *tree) reshape(names []string) (outside bool) {
	t.consideredAt = t.size()
	size := t.m.cfg.Limits.ShardKeys
	if t.shape.Nested && t.consideredAt == 0 {
		size /= keysPerFolder
	} else if t.shape.Nested {
		size = size * len(names) / max(t.consideredAt, len(names))
	}
	defer t.chooseStanding(names, size)
	current, ideal := t.spans(), t.partition(names, size)
	now, best := fitOf(current, names, size), fitOf(ideal, names, size)
	goodEnough := now.most <= 2*best.most && len(current) <= 2*len(ideal) && (now.weighty <= t.quota() || best.weighty > t.quota())
	if now.whole && goodEnough && len(t.strays.noted) == 0 && t.readAt > 0 {
		return false
	}
	// A key that is known and gone needs a shard too, whose list will say so.
	if gone := t.namesMissingFrom(names); len(gone) > 0 {
		names = append(gone, names...)
		slices.Sort(names)
		ideal = t.partition(slices.Compact(names), size)
	}
	t.adopt(ideal)
	return !now.whole
}

func (t *tree) spans() []span {
	spans := make([]span, len(t.shards))
	for i, s := range t.shards {
		spans[i] = s.span
	}
	return spans
}

// chooseStanding gives the tree's quota of watches to its largest shards, if that
// leaves only slight ones without.
func (t *tree) chooseStanding(names []string, size int) {
	quota := t.quota()
	if fitOf(t.spans(), names, size).weighty > quota {
		quota = 0
	}
	bySize := slices.SortedStableFunc(slices.Values(t.shards), func(a, b *shard) int { return len(b.within(names)) - len(a.within(names)) })
	for rank, s := range bySize {
		s.standing = rank < quota
	}
}

// partition prefers few enough shards for each to have a standing watch, unless
// that makes them large and the tree can do without.
func (t *tree) partition(names []string, size int) []span {
	if quota := t.quota(); quota > 0 {
		spans := partition(t.prefix, names, size, quota)
		if fitOf(spans, names, size).most <= 4*size || t.shape.Prompt && len(spans) > 1 {
			return spans
		}
	}
	return partition(t.prefix, names, size, maxShards)
}

func (t *tree) namesMissingFrom(names []string) (missing []string) {
	var last string
	next := 0
	check := func(key string) {
		if end := strings.IndexByte(key[len(t.prefix):], '/'); t.shape.Nested && end >= 0 {
			key = key[:len(t.prefix)+end+1]
		}
		if key == last {
			return
		}
		last = key
		// Most keys come in order, so the next name is tried first.
		found := next < len(names) && names[next] == key
		if !found {
			next, found = slices.BinarySearch(names, key)
		}
		if found {
			next++
		} else {
			missing = append(missing, key)
		}
	}
	for _, s := range t.shards {
		for stamp := range s.known.listed.all {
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
		leftovers = append(leftovers, s.known)
	}
	for _, known := range leftovers {
		for stamp := range known.listed.all {
			t.ledgerOf(stamp.key).listed.add(stamp)
		}
		for key, note := range known.noted {
			t.ledgerOf(key).keep(key, note)
		}
	}
}

package mirror

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/dsfarm/dsfarm/internal/base/pace"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/kv"
)

// lead marks, for each new key, the shards where the trees that follow this one
// would have the same name. It needs Mirror.mu.
func (t *tree) lead(changes []kv.Entry) {
	if t.readAt == 0 || len(changes) >= bulkWrite {
		return
	}
	for _, other := range t.m.trees {
		if other.shape.Follows != keys.Tree(t.prefix) || !other.sharded() || other.readAt == 0 {
			continue
		}
		for _, entry := range changes {
			if entry.Exists() && entry.CreateIndex == entry.ModifyIndex {
				other.lookFor(other.prefix + strings.TrimPrefix(entry.Key, t.prefix))
			}
		}
	}
}

// lookFor gives a key a shard of its own if none covers it. It needs Mirror.mu.
func (t *tree) lookFor(key string) {
	if t.shardOf(key) == nil && addressable(key) && len(t.shards) < 2*maxShards {
		spans := append(t.spans(), span{prefix: key, exact: true})
		slices.SortFunc(spans, func(a, b span) int { return strings.Compare(a.prefix, b.prefix) })
		t.adopt(spans)
		now := t.m.tick()
		t.strays.emptyAt, t.shardOf(key).known.emptyAt = now, now // as in markEmpty
	}
	if s := t.shardOf(key); s != nil && s.known.seen(key) == 0 {
		s.soughtAt = t.m.tick()
		t.sought.Ring()
	}
}

// follow lists the shards that lookFor has marked, without waiting for a sweep.
func (t *tree) follow(ctx context.Context) {
	for t.healthy(ctx) {
		t.m.mu.Lock()
		now := t.m.clock
		sought := slices.DeleteFunc(slices.Clone(t.shards), func(s *shard) bool { return s.soughtAt <= s.readAt })
		t.m.mu.Unlock()
		if len(sought) == 0 {
			t.sought.Wait(ctx, time.Hour)
		}
		for _, s := range sought {
			r, err := s.refresh(ctx, now)
			if err != nil && !errors.Is(err, errRetired) {
				t.stumble(ctx, err)
				break
			}
			_ = pace.Sleep(ctx, t.pacer.charge(r.bytes))
		}
	}
}

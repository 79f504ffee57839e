package mirror

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/dsfarm/dsfarm/internal/backoff"
	"github.com/dsfarm/dsfarm/internal/consul"
	"github.com/dsfarm/dsfarm/internal/kv"
)

// tree is one mirrored prefix. Mirror.mu guards it.
type tree struct {
	m      *Mirror
	prefix string
	large  bool
	shape  Shape
	pacer  *pacer

	// shards is in order, and never empty.
	shards []*shard
	// strays holds our own writes that fall outside every shard.
	strays ledger
	// consideredAt is the size at which an uncut tree was last considered for cutting.
	consideredAt int

	// readAt and failedAt are the ticks at which the last whole sweep and the
	// last failed one began.
	readAt, failedAt uint64
	fault            Fault
	// urgent asks for a whole sweep; interrupt ends the wait that is in its way.
	urgent, unsure bool
	interrupt      context.CancelFunc

	// scouted is the tree's index at the last sweep, and swept at the last whole one.
	// Only the tree's own goroutine uses them.
	scouted, swept kv.Index
	restUntil      time.Time
}

func newTree(m *Mirror, prefix string) *tree {
	t := &tree{m: m, prefix: prefix, urgent: true, interrupt: func() {}}
	t.shards = []*shard{newShard(t, span{prefix: prefix})}
	return t
}

func (t *tree) covers(key string) bool { return strings.HasPrefix(key, t.prefix) }

func (t *tree) sharded() bool { return t.shards[0].span != span{prefix: t.prefix} }

// shardOf returns the shard that covers a key, or nil.
func (t *tree) shardOf(key string) *shard {
	at, found := slices.BinarySearchFunc(t.shards, key, func(s *shard, key string) int { return strings.Compare(s.prefix, key) })
	if !found {
		at--
	}
	if at < 0 || !t.shards[at].covers(key) {
		return nil
	}
	return t.shards[at]
}

func (t *tree) ledgerOf(key string) *ledger {
	if s := t.shardOf(key); s != nil {
		return &s.known
	}
	return &t.strays
}

func (t *tree) size() (keys int) {
	for _, s := range t.shards {
		keys += len(s.known.listed)
	}
	return keys
}

func (t *tree) note(write kv.Write, tick uint64) bool {
	known := t.ledgerOf(write.Key)
	news := known.note(write, tick)
	if news && !t.sharded() && len(known.listed) == 0 {
		t.hurry() // the guard has no key to watch until a list shows one
	}
	return news
}

// noteSize asks for a sweep when an uncut tree has grown enough to be cut.
func (t *tree) noteSize() {
	if size := len(t.shards[0].known.listed); t.large && !t.sharded() && size > max(t.m.cfg.Limits.ShardKeys, 2*t.consideredAt) {
		t.hurry()
	}
}

// recheck has the next paced sweep go ahead even if the tree's index is the same.
// A shard that loses its watch may have a change that sweeps left to that watch.
func (t *tree) recheck() {
	t.unsure = true
	t.interrupt()
}

func (t *tree) hurry() {
	t.urgent = true
	t.interrupt()
}

// healthy waits while the tree has a fault. It reports false once ctx has ended.
func (t *tree) healthy(ctx context.Context) bool {
	for ctx.Err() == nil {
		t.m.mu.Lock()
		ok, progress := t.fault.Err == nil, t.m.progress
		t.m.mu.Unlock()
		if ok {
			return true
		}
		select {
		case <-progress:
		case <-ctx.Done():
		}
	}
	return false
}

// stumble takes a watcher's failure. The pause keeps a fault that strikes only
// watches, and so never fails a sweep, from raising the request rate.
func (t *tree) stumble(ctx context.Context, err error) {
	t.m.mu.Lock()
	t.fail(err)
	t.m.mu.Unlock()
	_ = backoff.Sleep(ctx, backoff.Jitter(time.Second))
}

func (t *tree) fail(err error) {
	if t.fault.Err == nil {
		t.fault.Since = time.Now()
		t.m.cfg.Log.WithError(err).WithField("tree", t.prefix).Warn("cannot read Consul; keeping the last good copy")
	}
	t.fault.Err = err
	t.hurry()
}

func (t *tree) run(ctx context.Context) {
	retry := backoff.Backoff{Min: 250 * time.Millisecond, Max: 10 * time.Second}
	for ctx.Err() == nil {
		if t.round(ctx) == nil {
			retry.Reset()
		} else {
			_ = retry.Wait(ctx)
		}
	}
}

// round waits for a reason to sweep, and sweeps.
func (t *tree) round(ctx context.Context) error {
	m := t.m
	waiting, cancel := context.WithCancel(ctx)
	defer cancel()
	m.mu.Lock()
	s := sweep{tree: t, began: m.tick(), whole: t.urgent, distrust: t.fault.Err != nil}
	sharded, first := t.sharded(), t.readAt == 0
	if t.unsure {
		t.unsure, t.scouted = false, 0
	}
	if t.urgent, t.interrupt = false, cancel; s.whole {
		t.interrupt = func() {}
	}
	m.mu.Unlock()

	if !s.whole {
		if !sharded {
			<-waiting.Done() // the one shard's watch sees everything
		}
		_ = backoff.Sleep(waiting, time.Until(t.restUntil))
		s.wait = consul.Wait{Index: t.scouted, For: backoff.Jitter(treeWait)}
	}
	asked := time.Now()
	err := s.run(ctx, waiting)
	if ctx.Err() != nil || waiting.Err() != nil && errors.Is(err, context.Canceled) {
		return ctx.Err() // interrupted, not failed
	}
	// Each tree's paced sweeps may take an eighth of the read rate.
	t.restUntil = time.Now().Add(newPacer(m.cfg.Client, m.cfg.Limits.ReadRate/8).cost(s.cost))

	m.mu.Lock()
	switch {
	case err != nil:
		t.fail(err)
		t.failedAt = s.began
	case s.whole:
		if t.fault.Err != nil && s.distrust {
			m.cfg.Log.WithField("tree", t.prefix).Info("can read Consul again")
			t.fault = Fault{}
		}
		t.readAt = s.began
	}
	if err == nil {
		m.assignWatches(ctx)
	}
	m.announce()
	m.mu.Unlock()

	if first {
		t.restUntil = time.Time{}
	} else if s.whole && sharded && err == nil {
		// Callers of Sync can ask without end. They get a tenth of the time.
		_ = backoff.Sleep(ctx, min(9*time.Since(asked), time.Second))
	}
	return err
}

// guard makes up for a trap: when a parent of the prefix is deleted
// recursively, every list can sleep on until its timeout. A watch on any one key
// under the prefix does wake.
func (t *tree) guard(ctx context.Context) {
	retry := backoff.Backoff{Min: time.Second, Max: treeWait}
	for t.healthy(ctx) {
		t.m.mu.Lock()
		sentinel, found := t.sentinel()
		progress := t.m.progress
		t.m.mu.Unlock()
		if !found {
			select {
			case <-progress:
			case <-ctx.Done():
			}
			continue
		}
		entry, _, err := t.m.cfg.Client.Watch(ctx, sentinel.key, consul.Wait{Index: sentinel.index, For: shardWait})
		if err == nil && !entry.Exists() {
			err = t.m.Sync(ctx, t.prefix)
		}
		if err == nil {
			retry.Reset()
		}
		_ = retry.Wait(ctx)
	}
}

func (t *tree) sentinel() (stamp, bool) {
	for _, s := range t.shards {
		if sentinel, ok := s.known.sentinel(); ok {
			return sentinel, true
		}
	}
	return stamp{}, false
}

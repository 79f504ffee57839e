package mirror

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/dsfarm/dsfarm/internal/base/pace"
	"github.com/dsfarm/dsfarm/internal/consul"
	"github.com/dsfarm/dsfarm/internal/store/kv"
)

// outage is the length from which a fault counts as one.
const outage = 5 * time.Second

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
	// floodedAt is when one of our own full transactions last wrote to the tree.
	floodedAt time.Time
	// urgent is rung for a whole sweep, and sought when a new key is expected.
	urgent, sought pace.Bell

	// sweeping is held through a sweep, and guards the next two: the tree's index
	// at the last sweep, and at the last whole one.
	sweeping       sync.Mutex
	scouted, swept kv.Index
}

func newTree(m *Mirror, prefix string) *tree {
	t := &tree{m: m, prefix: prefix, urgent: pace.NewBell(), sought: pace.NewBell()}
	t.shards = []*shard{newShard(t, span{prefix: prefix})}
	t.hurry()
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
		keys += s.known.listed.len()
	}
	return keys
}

// noteSize asks for a sweep when an uncut tree has grown enough to be cut.
func (t *tree) noteSize() {
	if size := t.shards[0].known.listed.len(); t.large && !t.sharded() && size > max(t.m.cfg.Limits.ShardKeys, 2*t.consideredAt) {
		t.hurry()
	}
}

func (t *tree) changedSince(then time.Time) bool {
	return t.floodedAt.After(then) || slices.ContainsFunc(t.shards, func(s *shard) bool { return s.changedAt.After(then) })
}

func (t *tree) hurry() { t.urgent.Ring() }

// healthy waits while the tree has a fault. It reports false once ctx has ended.
func (t *tree) healthy(ctx context.Context) bool {
	return t.m.until(ctx, func() bool { return t.fault.Err == nil }) == nil
}

// stumble takes a watcher's failure. The pause keeps a fault that strikes only
// watches, and so never fails a sweep, from raising the request rate.
func (t *tree) stumble(ctx context.Context, err error) {
	if ctx.Err() != nil {
		return
	}
	t.m.mu.Lock()
	t.fail(err)
	t.m.mu.Unlock()
	_ = pace.Sleep(ctx, pace.Jitter(time.Second))
}

func (t *tree) fail(err error) {
	if t.fault.Err == nil {
		t.fault.Since = time.Now()
		t.m.cfg.Log.WithError(err).WithField("tree", t.prefix).Warn("cannot read Consul; keeping the last good copy")
	}
	t.fault.Err = err
	t.hurry()
}

// run makes a whole sweep whenever one is asked for.
func (t *tree) run(ctx context.Context) {
	m := t.m
	retry := pace.Backoff{Min: 250 * time.Millisecond, Max: 10 * time.Second}
	for {
		select {
		case <-t.urgent:
		case <-ctx.Done():
			return
		}
		m.mu.Lock()
		costly := t.sharded()
		m.mu.Unlock()
		if costly {
			t.gather(ctx)
		}
		m.mu.Lock()
		s := &sweep{tree: t, began: m.tick(), whole: true, distrust: t.fault.Err != nil}
		m.mu.Unlock()
		asked := time.Now()
		err := s.run(ctx, consul.Wait{})
		if ctx.Err() != nil {
			return
		}
		if errors.Is(err, errRetired) {
			t.hurry()
			continue
		}
		t.finish(ctx, s, err)
		if err != nil {
			_ = retry.Wait(ctx)
			continue
		}
		retry.Reset()
		if costly {
			// Callers of Sync can ask without end. They get a tenth of the time.
			_ = pace.Sleep(ctx, min(9*time.Since(asked), time.Second))
		}
	}
}

// gather lets those who ask for a sweep at about the same time share it.
func (t *tree) gather(ctx context.Context) {
	_ = pace.Sleep(ctx, 50*time.Millisecond)
	select {
	case <-t.urgent:
	default:
	}
}

func (t *tree) finish(ctx context.Context, s *sweep, err error) {
	m := t.m
	m.mu.Lock()
	defer m.mu.Unlock()
	defer m.announce()
	if err != nil {
		t.fail(err)
		t.failedAt = s.began
		return
	}
	if s.distrust {
		m.cfg.Log.WithField("tree", t.prefix).Info("can read Consul again")
		// A blip hides nothing for long, and a run of them must not hide a stall.
		if time.Since(t.fault.Since) > outage {
			m.recoveredAt = time.Now()
		}
		t.fault = Fault{}
	}
	t.readAt = s.began
	m.assignWatches(ctx)
}

// scout watches the names of a tree that is cut up, and sweeps when they change.
func (t *tree) scout(ctx context.Context) {
	m := t.m
	// Each tree's paced sweeps may take an eighth of the read rate.
	reads := newPacer(m.cfg.Client, m.cfg.Limits.ReadRate/8)
	sweptAt := time.Now()
	for m.until(ctx, func() bool { return t.sharded() && t.readAt > 0 && t.fault.Err == nil }) == nil {
		t.awaitLull(ctx)
		t.sweeping.Lock()
		wait := consul.Wait{Index: t.scouted}
		t.sweeping.Unlock()
		m.mu.Lock()
		wait.For = pace.Jitter(m.treeWait())
		if t.changedSince(sweptAt) {
			wait = consul.Wait{} // a watch would return at once, and out of turn
		}
		m.mu.Unlock()
		s := &sweep{tree: t}
		if err := s.run(ctx, wait); err != nil {
			t.stumble(ctx, err)
			continue
		}
		m.mu.Lock()
		m.assignWatches(ctx)
		m.mu.Unlock()
		sweptAt = time.Now()
		if s.discovered && t.shape.Prompt {
			// Nodes with a new kind of name come together, and only this finds them.
			_ = pace.Sleep(ctx, t.pacer.charge(s.cost))
		} else {
			_ = pace.Sleep(ctx, reads.cost(s.cost))
		}
	}
}

package mirror

import (
	"context"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/dsfarm/dsfarm/internal/consul"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/kv"
)

const (
	// nameCost is what Consul spends on one key of a names-only read, as the
	// number of bytes of a list that cost it the same.
	nameCost = 48
	// resyncAfter is the age at which a shard is listed whether or not it seems
	// to have changed. A tenth of a tree's shards go in each sweep.
	resyncAfter = 10 * time.Minute
)

// sweep is one look at a whole tree.
type sweep struct {
	*tree
	began uint64
	// whole is set if the shards that have a watch must be checked too.
	whole bool
	// distrust is set after a fault.
	distrust bool
	// discovered is set once the sweep has met a name outside every shard.
	discovered bool

	costMu sync.Mutex
	cost   int
}

// errand is what a sweep must do for one shard.
type errand struct {
	*shard
	// list is set if the shard is sure to need listing. Else its index decides.
	list bool
}

func (s *sweep) run(ctx context.Context, wait consul.Wait) error {
	m := s.m
	m.mu.Lock()
	only, size := s.shards[0], s.size()
	small := !s.large || !s.sharded() && s.readAt > 0 && size <= max(m.cfg.Limits.ShardKeys, 2*s.consideredAt)
	m.mu.Unlock()
	if small {
		_, err := only.refresh(ctx, s.began)
		return err
	}

	asked := time.Now()
	names, index, err := s.names(ctx, wait)
	if err != nil {
		return err
	}
	s.cost = size * nameCost
	names = slices.DeleteFunc(names, func(name string) bool { return name == s.prefix || !s.shape.Nested && keys.IsFolder(name) })

	early := index == wait.Index && time.Since(asked) < wait.For

	s.sweeping.Lock()
	defer s.sweeping.Unlock()
	m.mu.Lock()
	if early {
		s.hurry() // a snapshot may have been restored
	}
	s.discovered = s.reshape(names)
	s.markEmpty(names)
	errands := s.errands(names, index == s.swept || !s.whole && index == s.scouted)
	m.mu.Unlock()

	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(2)
	for _, e := range errands {
		group.Go(func() error { return s.visit(ctx, e) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	s.scouted = index
	if s.whole {
		s.swept = index
	}
	return nil
}

// names takes its turn in the background, unless it is awaited or must block.
func (s *sweep) names(ctx context.Context, wait consul.Wait) ([]string, kv.Index, error) {
	if !s.whole && wait.Index == 0 {
		if err := s.m.background.Acquire(ctx, 1); err != nil {
			return nil, 0, err
		}
		defer s.m.background.Release(1)
	}
	return s.m.cfg.Client.Names(ctx, s.prefix, s.separator(), wait)
}

func (t *tree) separator() string {
	if t.shape.Nested {
		return "/"
	}
	return ""
}

// markEmpty marks where the names show no key. A shard that has never been listed
// is marked too, since it takes over keys from ledgers that may have been.
func (t *tree) markEmpty(names []string) {
	now := t.m.tick()
	t.strays.emptyAt = now
	for _, s := range t.shards {
		if s.readAt == 0 || len(s.within(names)) == 0 {
			s.known.emptyAt = now
		}
	}
}

// errands picks the shards to look at. still is set if the tree's index shows
// that no key has been written or deleted singly since they last were.
func (s *sweep) errands(names []string, still bool) []errand {
	var errands []errand
	resyncs := len(s.shards)/10 + 1
	for _, shard := range s.shards {
		hasKeys, hasNames := shard.known.listed.len() > 0, len(shard.within(names)) > 0
		unattended := s.whole || !shard.watched
		switch {
		case shard.readAt == 0:
			errands = slices.Insert(errands, 0, errand{shard, true})
		case hasKeys && !hasNames || !s.sharded() || unattended && len(shard.known.noted) > 0:
			errands = append(errands, errand{shard, true})
		case !s.whole && resyncs > 0 && time.Since(shard.listedAt) > resyncAfter:
			resyncs--
			errands = append(errands, errand{shard, true})
		case s.distrust || hasNames && unattended && !still:
			// After a fault an index cannot tell: its tombstone may have been collected.
			errands = append(errands, errand{shard, shard.exact || s.distrust && time.Since(shard.listedAt) > resyncAfter})
		}
	}
	return errands
}

func (s *sweep) visit(ctx context.Context, e errand) error {
	m := s.m
	turn := m.background
	m.mu.Lock()
	if s.whole || s.shape.Prompt && e.known.listed.len() <= m.cfg.Limits.ShardKeys/slightPart {
		turn = m.readers
	}
	m.mu.Unlock()
	if err := turn.Acquire(ctx, 1); err != nil {
		return err
	}
	defer turn.Release(1)
	m.mu.Lock()
	asked := m.tick()
	m.mu.Unlock()
	if !e.list {
		index, empty, err := m.cfg.Client.Probe(ctx, e.prefix, s.separator())
		if err != nil {
			return err
		}
		m.mu.Lock()
		if empty {
			e.known.emptyAt = m.tick()
		}
		unchanged, size := e.unchanged(index, empty), e.known.listed.len()
		m.mu.Unlock()
		s.spend(size * nameCost)
		if unchanged {
			return nil
		}
	}
	r, err := e.refresh(ctx, asked)
	s.spend(r.bytes)
	return err
}

func (s *sweep) spend(bytes int) {
	s.costMu.Lock()
	defer s.costMu.Unlock()
	s.cost += bytes
}

package mirror

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/dsfarm/dsfarm/internal/backoff"
	"github.com/dsfarm/dsfarm/internal/consul"
	"github.com/dsfarm/dsfarm/internal/kv"
)

const (
	// treeWait is how long a watch of a whole tree blocks, and shardWait that of
	// a shard. A watch that times out returns its whole prefix.
	treeWait  = time.Minute
	shardWait = 5 * time.Minute
)

// errRetired means that a shard's keys now belong to other shards.
var errRetired = errors.New("the shard has been replaced")

// shard is one piece of a tree, or all of a small one. Mirror.mu guards it.
type shard struct {
	span
	tree *tree
	// turn is held for the length of a read, so replies apply in order.
	turn chan struct{}

	known ledger
	// readAt is the tick at which the last good read began.
	readAt uint64
	// listedAt is when that was, and changedAt when one last brought news.
	listedAt, changedAt time.Time
	// bare is set if the last list had no key at all, not even a folder.
	bare    bool
	retired bool

	// stopWatch ends the shard's watcher, if it has one. interrupt ends only the
	// watcher's current read, for the sake of those who are waiting for the turn.
	stopWatch, interrupt context.CancelFunc
	waiting              int
}

func newShard(t *tree, s span) *shard {
	return &shard{span: s, tree: t, turn: make(chan struct{}, 1), interrupt: func() {}}
}

func (s *shard) watched() bool { return s.stopWatch != nil }

// reading is how one read went.
type reading struct {
	bytes int
	// idle is set if there was no key and no news.
	idle bool
	// doubtful is set if a watch ended early with the index that it waited on,
	// as it does when a snapshot is restored.
	doubtful bool
}

// refresh makes sure that the shard has been read since a tick.
func (s *shard) refresh(ctx context.Context, after uint64) (reading, error) {
	m := s.tree.m
	m.mu.Lock()
	s.waiting++
	s.interrupt()
	m.mu.Unlock()
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-ctx.Done():
	}
	m.mu.Lock()
	s.waiting--
	fresh := s.readAt > after
	m.mu.Unlock()
	if fresh || ctx.Err() != nil {
		return reading{}, ctx.Err()
	}
	return s.read(ctx, ctx, consul.Wait{})
}

// watch follows the shard with blocking queries until ctx ends. It leaves
// failures to the tree, so that an outage costs one request a tree, not a shard.
func (s *shard) watch(ctx context.Context) {
	// An empty prefix has the index of the whole store, so its watch can return
	// for any write at all.
	idle := backoff.Backoff{Min: 10 * time.Millisecond, Max: 250 * time.Millisecond}
	var last reading
	for s.tree.healthy(ctx) {
		var err error
		switch last, err = s.watchOnce(ctx, last.doubtful); {
		case err != nil:
			s.tree.stumble(ctx, err)
		case last.idle:
			_ = idle.Wait(ctx)
		case last.bytes > 0:
			idle.Reset()
			_ = backoff.Sleep(ctx, s.tree.pacer.charge(last.bytes))
		}
	}
}

func (s *shard) watchOnce(ctx context.Context, doubtful bool) (reading, error) {
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-ctx.Done():
		return reading{}, nil
	}
	blocking, cancel := context.WithCancel(ctx)
	defer cancel()
	m := s.tree.m
	m.mu.Lock()
	if s.interrupt = cancel; s.waiting > 0 {
		cancel()
	}
	wait := consul.Wait{Index: s.known.index, For: backoff.Jitter(treeWait)}
	if s.tree.sharded() {
		wait.For = backoff.Jitter(shardWait)
	}
	if doubtful || len(s.known.noted) > 0 {
		wait = consul.Wait{}
	}
	m.mu.Unlock()

	r, err := s.read(ctx, blocking, wait)
	if err != nil && blocking.Err() != nil || errors.Is(err, errRetired) {
		return reading{}, nil
	}
	return r, err
}

// read lists the shard and tells the sink what changed. It needs the turn. Only
// the list itself is ended by listCtx.
func (s *shard) read(ctx, listCtx context.Context, wait consul.Wait) (reading, error) {
	m := s.tree.m
	m.mu.Lock()
	began := m.tick()
	m.mu.Unlock()
	fetch := m.cfg.Client.List
	if s.exact {
		fetch = m.cfg.Client.ListOne
	}
	asked := time.Now()
	list, err := fetch(listCtx, s.prefix, wait)
	if err != nil {
		return reading{}, err
	}
	if err := s.confirm(ctx, list); err != nil {
		return reading{}, err
	}

	m.mu.Lock()
	defer m.mu.Unlock()
	if s.retired {
		return reading{}, errRetired
	}
	changes, next, err := s.known.reconcile(list, began)
	if err != nil {
		return reading{}, err
	}
	if len(changes) > 0 && s.readAt > 0 {
		s.changedAt = time.Now()
	}
	hadKeys := len(s.known.listed) > 0
	s.known, s.readAt, s.listedAt, s.bare = next, began, time.Now(), list.Len() == 0
	m.deliver(changes)
	if !hadKeys && len(next.listed) > 0 {
		m.announce() // the tree's guard may be waiting for a key
	}
	s.tree.noteSize()
	return reading{
		bytes:    list.Bytes,
		idle:     s.bare && len(changes) == 0,
		doubtful: list.Index == wait.Index && time.Since(asked) < wait.For,
	}, nil
}

// confirm checks a list that is empty or has shrunk against reads of single keys.
// A list silently omits what the token may not read; a single read fails.
func (s *shard) confirm(ctx context.Context, list *consul.Listing) error {
	m := s.tree.m
	m.mu.Lock()
	witnesses, shrunk := s.known.missing(list)
	unproven := list.Len() == 0 && (s.readAt == 0 || s.tree.fault.Err != nil || len(s.known.noted) > 0)
	m.mu.Unlock()
	if !shrunk && !unproven {
		return nil
	}
	if len(witnesses) == 0 {
		witnesses = []stamp{{key: s.prefix}}
	}
	for _, lost := range witnesses {
		entry, err := m.cfg.Client.Get(ctx, lost.key)
		if err != nil {
			return err
		}
		// A key that was created before the last list has existed ever since.
		if entry.Exists() && entry.CreateIndex <= lost.index {
			return fmt.Errorf("a list of %s left out %s, which exists; check the token's policy and any proxy in front of Consul", s.prefix, lost.key)
		}
	}
	return nil
}

// unchanged reports whether a names-only read shows the shard as it was listed.
// Any write or delete inside the shard changes its index. A recursive delete
// from outside may not, but it leaves the shard empty.
func (s *shard) unchanged(index kv.Index, bare bool) bool {
	return len(s.known.noted) == 0 && bare == s.bare && (bare || index == s.known.index)
}

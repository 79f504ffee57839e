// Package mirror keeps a copy of Consul trees up to date and hands each change
// to one sink. It remembers keys and indexes only; the sink keeps the values.
//
// A Consul watch returns its whole prefix on every change, so a large tree is
// cut into shards by the first letters of its names, each with a watch of its
// own as far as the connections go. A paced, names-only watch of the whole tree
// finds the rest: keys outside every shard, changes in shards that have no
// watch, and recursive deletes, which a shard's watch can sleep through.
package mirror

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/sirupsen/logrus"
	"golang.org/x/sync/semaphore"

	"github.com/dsfarm/dsfarm/internal/base/pace"
	"github.com/dsfarm/dsfarm/internal/consul"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/kv"
)

// Config says what to mirror.
type Config struct {
	Client *consul.Client
	Trees  []keys.Tree
	// Large describes the trees that may be large. Every other tree is always
	// read in one piece.
	Large map[keys.Tree]Shape
	// Sink receives the changes of one read or one transaction together, one
	// call at a time. An entry that does not exist was deleted.
	Sink   func([]kv.Entry)
	Log    logrus.FieldLogger
	Limits Limits
	// Alone, if set, is closed once it is known that no earlier process has left
	// watches behind. Until then, or for Linger, the mirror keeps to few and short ones.
	Alone <-chan struct{}
}

// Shape describes a tree that may be large.
type Shape struct {
	// Whole keeps the tree in one piece all the same.
	Whole bool
	// Nested is set if the tree has a folder for each name, and not a key.
	Nested bool
	// Share is the part of the spare watches that may stand on the tree's shards.
	// Shards with no watch are left to sweeps, and polled after they change.
	Share float64
	// Prompt trees have half of the read rate to themselves.
	Prompt bool
	// Follows names a tree whose new names are looked for in this one at once.
	// Neither may be nested.
	Follows keys.Tree
}

// Limits cap the load on Consul. Zero fields take their defaults.
type Limits struct {
	// Watches is the most blocking queries. Each tree has one whatever it says.
	Watches int
	// ReadRate is in bytes a second. The first read and Sync are exempt.
	ReadRate int
	// ShardKeys is the size below which a shard is not cut further.
	ShardKeys int
}

// The default limits.
const (
	// DefaultWatches leaves over half of Consul's 200 connections for the runs that
	// follow a farm's, and for other programs.
	DefaultWatches   = 88
	DefaultReadRate  = 32 << 20
	defaultShardKeys = 1024
)

// bulkReaders bounds the reads of shards that do not block.
const bulkReaders = 4

// Mirror follows a fixed list of trees.
type Mirror struct {
	cfg     Config
	trees   []*tree
	readers *semaphore.Weighted

	// mu guards the state of every tree and shard, and orders the calls to the sink.
	mu sync.Mutex
	// clock ticks for each read begun and each write noted. It tells whether a
	// read began after some event, which Consul's indexes cannot: they go down
	// after a restore and when tombstones are collected.
	clock uint64
	// progress is closed and replaced whenever a tree's state changes.
	progress    chan struct{}
	watchers    sync.WaitGroup
	recoveredAt time.Time
	// heat is rung when a shard may have become hot.
	heat pace.Bell
	// background is held for each costly read that nobody is waiting for. Two at
	// once could take both cores of a small server from everything else.
	background *semaphore.Weighted
	// spent counts the watches of shards, including those no longer wanted.
	spent int
	// wary is set while an earlier process may still have watches.
	wary  bool
	began time.Time
}

// New returns a mirror that has read nothing yet.
func New(cfg Config) *Mirror {
	l := &cfg.Limits
	l.Watches, l.ReadRate, l.ShardKeys = cmp.Or(l.Watches, DefaultWatches), cmp.Or(l.ReadRate, DefaultReadRate), cmp.Or(l.ShardKeys, defaultShardKeys)
	m := &Mirror{cfg: cfg, readers: semaphore.NewWeighted(bulkReaders), progress: make(chan struct{}), heat: pace.NewBell(), background: semaphore.NewWeighted(1)}
	m.wary, m.began = cfg.Alone != nil, time.Now()
	prompt, bulk, small := newPacer(cfg.Client, l.ReadRate/2), newPacer(cfg.Client, l.ReadRate/4), newPacer(cfg.Client, l.ReadRate/8)
	for _, prefix := range cfg.Trees {
		t := newTree(m, string(prefix))
		t.shape, t.large = cfg.Large[prefix]
		switch {
		case t.shape.Prompt:
			t.pacer = prompt
		case t.large:
			t.pacer = bulk
		default:
			t.pacer = small
		}
		t.large = t.large && !t.shape.Whole
		m.trees = append(m.trees, t)
	}
	return m
}

// Run follows the trees until ctx ends.
func (m *Mirror) Run(ctx context.Context) {
	var group sync.WaitGroup
	for _, t := range m.trees {
		group.Go(func() { t.run(ctx) })
		group.Go(func() { t.scout(ctx) })
		if t.shape.Follows != "" {
			group.Go(func() { t.follow(ctx) })
		}
	}
	group.Go(func() { m.watchdog(ctx) })
	group.Go(func() { m.poll(ctx) })
	group.Go(func() { m.relax(ctx) })
	group.Wait()
	m.watchers.Wait()
}

// Fault is a tree that cannot be read.
type Fault struct {
	Err   error
	Since time.Time
}

// Health reports whether every tree has been read whole, and the oldest fault
// that lasts. While there is a fault the copy is out of date.
func (m *Mirror) Health() (loaded bool, fault Fault) {
	m.mu.Lock()
	defer m.mu.Unlock()
	loaded = true
	for _, t := range m.trees {
		loaded = loaded && t.readAt > 0
		if t.fault.Err != nil && (fault.Err == nil || t.fault.Since.Before(fault.Since)) {
			fault = t.fault
		}
	}
	return loaded, fault
}

// Current reports whether no tree has a fault, and when the last outage ended.
func (m *Mirror) Current() (current bool, since time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return !slices.ContainsFunc(m.trees, func(t *tree) bool { return t.fault.Err != nil }), m.recoveredAt
}

// Shards returns the number of shards in all trees, and how many have a watch.
func (m *Mirror) Shards() (all, watched int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, t := range m.trees {
		for _, s := range t.shards {
			if all++; s.watched {
				watched++
			}
		}
	}
	return all, watched
}

// Loaded waits until every tree has been read once.
func (m *Mirror) Loaded(ctx context.Context) error {
	return m.await(ctx, m.trees, 0, false)
}

// Sync returns once the sink has seen everything that was committed before the
// call under the given keys or trees; with none given, under all trees. No reply
// that is still on its way can undo that.
func (m *Mirror) Sync(ctx context.Context, prefixes ...string) error {
	if len(prefixes) == 0 {
		prefixes = []string{""}
	}
	m.mu.Lock()
	now := m.clock
	var trees []*tree
	shards := map[*shard]struct{}{}
	for _, t := range m.trees {
		whole := false
		for _, prefix := range prefixes {
			if s := t.shardOf(prefix); s != nil && t.sharded() && t.fault.Err == nil && !s.exact {
				shards[s] = struct{}{}
			} else if t.covers(prefix) || strings.HasPrefix(t.prefix, prefix) {
				whole = true
			}
		}
		if whole {
			trees = append(trees, t)
			t.hurry()
		}
	}
	m.mu.Unlock()
	for s := range shards {
		_, err := s.refresh(ctx, now)
		if errors.Is(err, errRetired) {
			err = m.Sync(ctx, s.tree.prefix)
		}
		if err != nil {
			return err
		}
	}
	return m.await(ctx, trees, now, true)
}

// await waits until each tree has finished a sweep that began after a tick.
func (m *Mirror) await(ctx context.Context, trees []*tree, after uint64, failFast bool) error {
	var failure error
	err := m.until(ctx, func() bool {
		for len(trees) > 0 && trees[0].readAt > after {
			trees = trees[1:]
		}
		if len(trees) > 0 && failFast && trees[0].failedAt > after {
			failure = trees[0].fault.Err
		}
		return len(trees) == 0 || failure != nil
	})
	return cmp.Or(failure, err)
}

// until waits for a test, which runs under m.mu, to pass.
func (m *Mirror) until(ctx context.Context, test func() bool) error {
	for ctx.Err() == nil {
		m.mu.Lock()
		ok, progress := test(), m.progress
		m.mu.Unlock()
		if ok {
			return nil
		}
		select {
		case <-progress:
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

// Commit runs a transaction and passes what it wrote to the sink at once, so
// that the writer never plans from a view without its own writes. It leaves out
// a key whose later deletion was read before the transaction's reply came.
func (m *Mirror) Commit(ctx context.Context, ops ...kv.Op) ([]kv.Write, error) {
	m.mu.Lock()
	asked := m.tick()
	m.mu.Unlock()
	writes, err := m.cfg.Client.Txn(ctx, ops...)
	if err != nil {
		return nil, err
	}
	gone := map[string]bool{}
	m.mu.Lock()
	defer m.mu.Unlock()
	for {
		doubted := m.doubted(writes, asked, gone)
		if len(doubted) == 0 {
			break
		}
		asked = m.tick()
		m.mu.Unlock()
		err := m.findGone(ctx, doubted, gone)
		m.mu.Lock()
		if err != nil {
			break // the writes are believed, and the next list has the last word
		}
	}
	tick, now := m.tick(), time.Now()
	changes := make([]kv.Entry, 0, len(writes))
	for _, write := range writes {
		for _, t := range m.trees {
			if !t.covers(write.Key) || gone[write.Key] {
				continue
			}
			if len(writes) >= bulkWrite {
				t.floodedAt = now
			}
			if t.ledgerOf(write.Key).note(write, tick) {
				changes = append(changes, write.Entry)
			}
		}
	}
	m.deliver(changes)
	return writes, nil
}

// findGone reads the written keys singly, and adds to gone those deleted since.
func (m *Mirror) findGone(ctx context.Context, writes []kv.Write, gone map[string]bool) error {
	for _, write := range writes {
		entry, err := m.cfg.Client.Get(ctx, write.Key)
		if err != nil {
			return err
		}
		gone[write.Key] = !entry.Exists() || entry.CreateIndex > write.ModifyIndex
	}
	return nil
}

// The methods from here on need m.mu.

// doubted returns the writes that a read since a tick may have seen deleted.
func (m *Mirror) doubted(writes []kv.Write, since uint64, gone map[string]bool) (doubted []kv.Write) {
	for _, write := range writes {
		for _, t := range m.trees {
			if t.covers(write.Key) && t.ledgerOf(write.Key).emptyAt > since && write.Exists() && !gone[write.Key] && addressable(write.Key) {
				doubted = append(doubted, write)
			}
		}
	}
	return doubted
}

func (m *Mirror) tick() uint64 {
	m.clock++
	return m.clock
}

func (m *Mirror) deliver(changes []kv.Entry) {
	if len(changes) > 0 {
		m.cfg.Sink(changes)
	}
}

func (m *Mirror) announce() {
	close(m.progress)
	m.progress = make(chan struct{})
}

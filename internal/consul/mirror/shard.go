package mirror

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/dsfarm/dsfarm/internal/consul"
	"github.com/dsfarm/dsfarm/internal/store/kv"
)

// errRetired means that a shard's keys now belong to other shards.
var errRetired = errors.New("the shard has been replaced")

// shard is one piece of a tree, or all of a small one. Mirror.mu guards it.
type shard struct {
	span
	tree *tree
	// turn is held through a refresh, so that those who want one can share it.
	turn chan struct{}

	known ledger
	// readAt is the tick at which the last good read began.
	readAt uint64
	// soughtAt is the last tick at which a new key was expected here.
	soughtAt uint64
	// listedAt is when that was, and changedAt when one last brought news.
	listedAt, changedAt time.Time
	// bare is set if the last list had no key at all, not even a folder.
	bare bool
	// appliedAt is the tick at which a list was last applied, and droppedAt the
	// last at which that lowered the index.
	appliedAt, droppedAt uint64

	// standing is set if the shard is to have a watch at all times.
	standing, watched, retired bool
}

func newShard(t *tree, s span) *shard {
	return &shard{span: s, tree: t, turn: make(chan struct{}, 1)}
}

// reading is how one read went.
type reading struct {
	bytes int
	// idle is set if there was no key and no news.
	idle bool
	// doubtful is set if the shard must be read again: the reply could not be
	// placed in time, or a watch ended early with the index that it waited on, as
	// it does when a snapshot is restored.
	doubtful bool
}

// refresh makes sure that the shard has been read since a tick.
func (s *shard) refresh(ctx context.Context, after uint64) (r reading, err error) {
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-ctx.Done():
		return r, ctx.Err()
	}
	for err == nil {
		s.tree.m.mu.Lock()
		fresh, retired := s.readAt > after, s.retired
		s.tree.m.mu.Unlock()
		switch {
		case fresh:
			return r, nil
		case retired:
			return r, errRetired
		}
		r, err = s.read(ctx, consul.Wait{})
	}
	return r, err
}

// read lists the shard and tells the sink what changed.
func (s *shard) read(ctx context.Context, wait consul.Wait) (reading, error) {
	m := s.tree.m
	m.mu.Lock()
	began := m.tick()
	m.mu.Unlock()
	fetch := m.cfg.Client.List
	if s.exact {
		fetch = m.cfg.Client.ListOne
	}
	asked := time.Now()
	list, err := fetch(ctx, s.prefix, wait)
	if err != nil {
		return reading{}, err
	}
	defer list.Release()
	r := reading{bytes: list.Bytes, doubtful: list.Index == wait.Index && time.Since(asked) < wait.For}
	// A watch and a refresh can be under way at once, and a list can be overtaken
	// while it is being confirmed. So the ledger is checked before and after.
	for confirmedAt := uint64(0); ; {
		m.mu.Lock()
		done, err := s.offer(list, began, confirmedAt, &r)
		var witnesses []stamp
		if !done {
			confirmedAt, witnesses = m.tick(), s.witnesses(list)
			if len(witnesses) == 0 {
				done, err = s.offer(list, began, confirmedAt, &r)
			}
		}
		m.mu.Unlock()
		if done {
			return r, err
		}
		if err := s.confirm(ctx, witnesses); err != nil {
			return r, err
		}
	}
}

// offer applies a list that was confirmed against the ledger as it is, or sets
// aside one that has been overtaken. It reports false if it did neither.
func (s *shard) offer(list *consul.Listing, began, confirmedAt uint64, r *reading) (done bool, err error) {
	bare := list.Len() == 0
	switch {
	case s.retired:
		return true, errRetired
	case !bare && s.known.emptyAt > began:
		r.doubtful = true
		return true, nil
	case s.appliedAt > began && (list.Index <= s.known.index || s.droppedAt > began):
		// The higher index is the later list, unless something lowered the index.
		if bare == s.bare && (s.droppedAt < began || list.Index == s.known.index) {
			s.countRead(began, r)
		} else {
			r.doubtful = true
		}
		return true, nil
	case confirmedAt <= s.appliedAt:
		return false, nil
	}
	changes, next, err := s.known.reconcile(list, began)
	if err != nil {
		return true, err
	}
	if len(changes) > 0 && s.readAt > 0 {
		s.changedAt = time.Now()
		s.tree.m.heat.Ring()
	}
	s.appliedAt = s.tree.m.tick()
	if next.index < s.known.index {
		s.droppedAt = s.appliedAt
	}
	s.known, s.listedAt, s.bare = next, time.Now(), bare
	s.countRead(began, r)
	s.tree.m.deliver(changes)
	s.tree.noteSize()
	s.tree.lead(changes)
	r.idle = s.bare && len(changes) == 0
	return true, nil
}

// countRead records that the ledger agrees with a read that began at a tick. An
// empty list cannot tell whether a noted write is still to come or already gone,
// so it does not count while there is one.
func (s *shard) countRead(began uint64, r *reading) {
	if s.bare {
		s.known.emptyAt = s.tree.m.tick()
	}
	if s.bare && len(s.known.noted) > 0 {
		r.doubtful = true
		return
	}
	s.readAt = max(s.readAt, began)
}

// witnesses returns the keys to read singly before a list is believed. A list
// silently omits what the token may not read; a single read fails.
func (s *shard) witnesses(list *consul.Listing) []stamp {
	witnesses, shrunk := s.known.missing(list)
	unproven := list.Len() == 0 && (s.readAt == 0 || s.tree.fault.Err != nil || len(s.known.noted) > 0)
	if len(witnesses) == 0 && (shrunk || unproven) {
		return []stamp{{key: s.prefix}}
	}
	return witnesses
}

func (s *shard) confirm(ctx context.Context, witnesses []stamp) error {
	for _, lost := range witnesses {
		entry, err := s.tree.m.cfg.Client.Get(ctx, lost.key)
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

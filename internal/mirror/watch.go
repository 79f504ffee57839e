package mirror

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/dsfarm/dsfarm/internal/backoff"
	"github.com/dsfarm/dsfarm/internal/consul"
	"github.com/dsfarm/dsfarm/internal/kv"
)

const (
	// watchWait is also the period of the full resync, since a watch that times
	// out returns its whole prefix.
	watchWait = time.Minute
	// idlePause follows a reply with nothing new. An empty prefix has the index
	// of the whole store, so its watch can return for any write at all.
	idlePause = 25 * time.Millisecond
	// restFactor times the cost of a reply is the pause before the next read,
	// which holds a busy tree to a fifth of a core.
	restFactor = 4
)

// watch follows one prefix with blocking queries. Mirror.mu guards its fields.
type watch struct {
	m      *Mirror
	prefix string
	known  ledger
	// readAt and failedAt are the ticks at which the last good read and the
	// last failed one began.
	readAt, failedAt uint64
	fault            Fault

	// urgent asks for a read that does not block; interrupt ends the pause or
	// the blocking read that stands in its way.
	urgent    bool
	interrupt context.CancelFunc
}

func newWatch(m *Mirror, prefix string) *watch {
	return &watch{m: m, prefix: prefix, urgent: true, interrupt: func() {}}
}

func (w *watch) covers(key string) bool { return strings.HasPrefix(key, w.prefix) }

func (w *watch) coversAny(prefixes []string) bool {
	for _, prefix := range prefixes {
		if w.covers(prefix) || strings.HasPrefix(w.prefix, prefix) {
			return true
		}
	}
	return false
}

// hurry needs Mirror.mu.
func (w *watch) hurry() {
	w.urgent = true
	w.interrupt()
}

func (w *watch) run(ctx context.Context) {
	retry := backoff.Backoff{Min: 250 * time.Millisecond, Max: 5 * time.Second}
	var pause time.Duration
	for ctx.Err() == nil {
		var err error
		if pause, err = w.round(ctx, pause); err == nil {
			retry.Reset()
		} else {
			_ = retry.Wait(ctx)
		}
	}
}

// round pauses, reads the prefix once, and returns the next pause.
func (w *watch) round(ctx context.Context, pause time.Duration) (time.Duration, error) {
	m := w.m
	readCtx, cancel := context.WithCancel(ctx)
	defer cancel()

	m.mu.Lock()
	m.clock++
	began := m.clock
	var wait consul.Wait
	if w.urgent {
		w.urgent, w.interrupt, pause = false, func() {}, 0
	} else {
		w.interrupt = cancel
		if len(w.known.noted) == 0 {
			wait = consul.Wait{Index: w.known.index, For: backoff.Jitter(watchWait)}
		}
	}
	m.mu.Unlock()

	_ = backoff.Sleep(readCtx, pause)
	asked := time.Now()
	list, err := m.cfg.Client.List(readCtx, w.prefix, wait)
	if readCtx.Err() != nil {
		return 0, nil // interrupted, not failed
	}
	if err == nil {
		err = w.confirm(ctx, list)
	}

	m.mu.Lock()
	defer m.mu.Unlock()
	defer m.announce()
	var changes []kv.Entry
	var next ledger
	start := time.Now()
	if err == nil {
		changes, next, err = w.known.reconcile(list, began)
	}
	if ctx.Err() != nil {
		return 0, ctx.Err()
	}
	if err != nil {
		w.failed(began, err)
		return 0, err
	}
	if w.fault.Err != nil {
		m.cfg.Log.WithField("tree", w.prefix).Info("can read Consul again")
	}
	pause = restFactor * (list.Transfer + time.Since(start))
	if list.Len() == 0 && len(changes) == 0 {
		pause = idlePause
	}
	// The restore of a snapshot ends a watch early, with the old data and index.
	if list.Index == wait.Index && time.Since(asked) < wait.For {
		w.urgent = true
	}
	w.known, w.readAt, w.fault = next, began, Fault{}
	m.deliver(changes)
	return pause, nil
}

func (w *watch) failed(began uint64, err error) {
	if w.fault.Err == nil {
		w.fault.Since = time.Now()
		w.m.cfg.Log.WithError(err).WithField("tree", w.prefix).Warn("cannot read Consul; keeping the last good copy")
	}
	w.fault.Err, w.failedAt, w.urgent = err, began, true
}

// confirm checks a list that is empty or has shrunk against reads of single keys.
// A list silently omits what the token may not read; a single read fails.
func (w *watch) confirm(ctx context.Context, list *consul.Listing) error {
	w.m.mu.Lock()
	witnesses, shrunk := w.known.missing(list)
	unproven := list.Len() == 0 && (w.readAt == 0 || w.fault.Err != nil || len(w.known.noted) > 0)
	w.m.mu.Unlock()
	if !shrunk && !unproven {
		return nil
	}
	if len(witnesses) == 0 {
		witnesses = []stamp{{key: w.prefix}}
	}
	for _, lost := range witnesses {
		entry, err := w.m.cfg.Client.Get(ctx, lost.key)
		if err != nil {
			return err
		}
		// A key that was created before the last list has existed ever since.
		if entry.Exists() && entry.CreateIndex <= lost.index {
			return fmt.Errorf("a list of %s left out %s, which exists; check the token's policy and any proxy in front of Consul", w.prefix, lost.key)
		}
	}
	return nil
}

// guard makes up for a trap: when a parent of the prefix is deleted
// recursively, the list can sleep on until its timeout. A watch on any one key
// under the prefix does wake.
func (w *watch) guard(ctx context.Context) {
	retry := backoff.Backoff{Min: time.Second, Max: watchWait}
	for ctx.Err() == nil {
		w.m.mu.Lock()
		sentinel, found := w.known.sentinel()
		progress := w.m.progress
		w.m.mu.Unlock()
		if !found {
			select {
			case <-progress:
			case <-ctx.Done():
			}
			continue
		}
		entry, _, err := w.m.cfg.Client.Watch(ctx, sentinel.key, consul.Wait{Index: sentinel.index, For: watchWait})
		if err == nil && !entry.Exists() {
			err = w.m.Sync(ctx, w.prefix)
		}
		if err == nil {
			retry.Reset()
		}
		_ = retry.Wait(ctx)
	}
}

package main

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/dsfarm/dsfarm/internal/base/pace"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/kv"
)

const (
	// settle is the pause before a trial's write, in which its watch is opened.
	settle = 100 * time.Millisecond
	// floorSettle can be shorter, since the floor's put leaves the farm no work.
	floorSettle = 20 * time.Millisecond
	// trialTimeout is past any reaction, short of one that waited for a resync.
	trialTimeout = 30 * time.Second
)

// trial is a write, and what it should lead to.
type trial struct {
	pause  time.Duration
	write  []kv.Op
	key    string
	wanted func(kv.Entry) bool
}

// time measures from just before the write is sent until a watch, opened
// beforehand, has shown the key as wanted.
func (s *store) time(ctx context.Context, t trial) (time.Duration, error) {
	ctx, cancel := context.WithTimeout(ctx, trialTimeout)
	defer cancel()
	var began, seen time.Time
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		err := s.await(ctx, t.key, t.wanted)
		seen = time.Now()
		return err
	})
	group.Go(func() error {
		if err := pace.Sleep(ctx, t.pause); err != nil {
			return err
		}
		began = time.Now()
		return s.write(ctx, t.write...)
	})
	if err := group.Wait(); err != nil {
		return 0, err
	}
	if seen.Before(began) {
		return 0, fmt.Errorf("%s was as wanted before the trial began", t.key)
	}
	return seen.Sub(began), nil
}

// gain times a write that should give a node a pod. The node then reports on it.
func (r *rig) gain(ctx context.Context, p pod, write ...kv.Op) (time.Duration, error) {
	took, err := r.store.time(ctx, trial{settle, write, p.key(keys.Intents), p.placed})
	if err != nil {
		return 0, err
	}
	return took, r.store.write(ctx, p.report()...)
}

// relabel takes away the label that withholds a pod.
func (r *rig) relabel(ctx context.Context, p pod) (time.Duration, error) {
	return r.gain(ctx, p, p.node.label(nil))
}

// join registers a pod's node, which is new.
func (r *rig) join(ctx context.Context, p pod) (time.Duration, error) {
	return r.gain(ctx, p, p.node.register(r.session)...)
}

// repair deletes a pod's intent.
func (r *rig) repair(ctx context.Context, p pod) (time.Duration, error) {
	key := p.key(keys.Intents)
	old, _, err := r.store.get(ctx, key, 0)
	if err != nil {
		return 0, err
	}
	back := func(entry kv.Entry) bool { return entry.CreateIndex > old.ModifyIndex && p.placed(entry) }
	return r.store.time(ctx, trial{settle, []kv.Op{{Verb: kv.Delete, Key: key}}, key, back})
}

// putAndWatch measures the floor of any reaction, on a key that no farm reads.
func (r *rig) putAndWatch(ctx context.Context) (samples, error) {
	const key = "bench/floor"
	return series(ctx, r.rng.Perm(r.trials), func(ctx context.Context, i int) (time.Duration, error) {
		value := []byte(strconv.Itoa(i))
		return r.store.time(ctx, trial{floorSettle, []kv.Op{put(key, value)}, key, holds(value)})
	})
}

// measure runs one trial for each pod, as a phase that can be profiled.
func (r *rig) measure(ctx context.Context, phase string, pods []pod, try func(context.Context, pod) (time.Duration, error)) (s samples, err error) {
	r.say("%s: %d trials", phase, len(pods))
	err = r.profiled(ctx, phase, func() (err error) {
		s, err = series(ctx, pods, try)
		return err
	})
	return s, err
}

func series[T any](ctx context.Context, items []T, try func(context.Context, T) (time.Duration, error)) (samples, error) {
	var s samples
	for _, item := range items {
		took, err := try(ctx, item)
		if err != nil {
			return nil, err
		}
		s = append(s, took)
	}
	return s, nil
}

package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/kv"
)

const (
	placeFleet = 10_000
	placeRuns  = 3
	// The observer looks at every lastStride-th of the last lastNodes nodes,
	// which is one or more in each of the last eight transactions.
	lastNodes  = 256
	lastStride = 24
)

// place puts one set on every node, by bare transactions and by a farm in turn.
func (b *bench) place(ctx context.Context) (err error) {
	w, logs := newWorld(b.seed, b.scaled(placeFleet)), everywhere("logship")
	var floor, ours samples
	for run := range placeRuns {
		err := b.withRig(ctx, w, func(ctx context.Context, r *rig) error {
			bodies := slices.Collect(transactions(each(w.pods(logs), pod.schedule)))
			took, err := r.timePlacement(ctx, logs, func(ctx context.Context) error { return r.store.send(ctx, slices.Values(bodies)) })
			floor = append(floor, took)
			return err
		})
		if err != nil {
			return err
		}
		err = b.withRig(ctx, w, func(ctx context.Context, r *rig) error {
			if err := r.startIdleFarm(ctx); err != nil {
				return err
			}
			return r.profiled(ctx, fmt.Sprintf("place-%d", run+1), func() error {
				took, err := r.timePlacement(ctx, logs, func(ctx context.Context) error { return r.store.write(ctx, logs.apply()) })
				ours = append(ours, took)
				return err
			})
		})
		if err != nil {
			return err
		}
		b.say("placed in %s; bare transactions took %s", duration(ours[run]), duration(floor[run]))
	}
	work := fmt.Sprintf("Place one set on %s nodes", commas(len(w.nodes)))
	b.add(within(1.5, work, ours.p50(), "bare transactions", floor.p50()))
	var peer time.Duration
	if b.peers {
		peer, err = b.kubePlace(ctx, w)
	}
	b.add(faster(10, work, ours.p50(), peer))
	return err
}

func (r *rig) startIdleFarm(ctx context.Context) error {
	if err := r.startFarm(ctx); err != nil {
		return err
	}
	err := until(ctx, "the farm to be ready", func(ctx context.Context) error {
		_, err := r.farm.fetch(ctx, "/readyz")
		return err
	})
	if err != nil {
		return err
	}
	return r.farm.awaitQuiet(ctx)
}

// timePlacement measures from the start of write until all of a set's intents exist.
func (r *rig) timePlacement(ctx context.Context, s *set, write func(context.Context) error) (time.Duration, error) {
	pods := r.pods(s)
	var took time.Duration
	var stoppedAt kv.Index
	group, open := errgroup.WithContext(ctx)
	began := time.Now()
	group.Go(func() error { return write(open) })
	group.Go(func() (err error) {
		// One watch at a time: any write near an absent key can wake its watch.
		for i := len(pods) - 1; i >= max(0, len(pods)-lastNodes); i -= lastStride {
			if err := r.store.await(open, pods[i].key(keys.Intents), kv.Entry.Exists); err != nil {
				return err
			}
		}
		stoppedAt, err = r.store.index(open)
		took = time.Since(began)
		return err
	})
	if err := group.Wait(); err != nil {
		return 0, err
	}
	byKey := map[string]pod{}
	for _, p := range pods {
		byKey[p.key(keys.Intents)] = p
	}
	err := until(ctx, "every intent", func(ctx context.Context) error {
		intents, last, err := r.store.list(ctx, string(keys.Intents), 0)
		if err != nil {
			return err
		}
		wrong := func(e kv.Entry) bool { p, wanted := byKey[e.Key]; return !wanted || !p.placed(e) }
		if right := slices.DeleteFunc(intents, wrong); len(right) != len(pods) {
			return fmt.Errorf("%d of %d are right", len(right), len(pods))
		}
		if last > stoppedAt {
			took = time.Since(began)
			r.say("some intents came after the last nodes', so this run's time includes counting them")
		}
		return nil
	})
	return took, err
}

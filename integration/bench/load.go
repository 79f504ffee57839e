package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/dsfarm/dsfarm/internal/base/pace"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/internal/store/status"
	"github.com/dsfarm/dsfarm/pkg/labels"
)

const (
	changesPerSecond = 50
	// One label change in timedEvery gives a node a pod, and is timed.
	timedEvery = 10
	// loadTrials multiplies the number of trials, since a p99 of few is unsteady.
	loadTrials = 5
)

// load times the same reaction in an idle fleet and in a busy one.
func (r *rig) load(ctx context.Context, name string, rolling *set, idlePods, loadedPods []pod) error {
	idle, err := r.measure(ctx, "idle", idlePods, r.relabel)
	if err != nil {
		return err
	}
	r.say("load: a rollout, and %d label changes a second", changesPerSecond)
	var updated atomic.Int64
	group, ctx := errgroup.WithContext(ctx)
	rollCtx, stopRolling := context.WithCancel(ctx)
	defer stopRolling()
	group.Go(func() error {
		if err := r.keepRolling(rollCtx, rolling, &updated); rollCtx.Err() == nil {
			return err
		}
		return nil
	})
	group.Go(func() error {
		defer stopRolling()
		first := r.inWaves(rolling)[0]
		if err := r.store.await(ctx, first.key(keys.Intents), func(e kv.Entry) bool { return !first.placed(e) }); err != nil {
			return err
		}
		return r.profiled(ctx, "load", func() error { return r.measureLoad(ctx, name, idle, loadedPods, &updated) })
	})
	return group.Wait()
}

func (r *rig) measureLoad(ctx context.Context, name string, idle samples, timed []pod, updated *atomic.Int64) error {
	farmBefore, err1 := r.farm.usage()
	consulBefore, err2 := r.consulPid().usage()
	loaded, floor, err3 := r.churn(ctx, timed)
	farmAfter, err4 := r.farm.usage()
	consulAfter, err5 := r.consulPid().usage()
	if err := errors.Join(err1, err2, err3, err4, err5); err != nil {
		return err
	}
	work := fmt.Sprintf("%s, a rollout and %d label changes a second: ", name, changesPerSecond)
	r.add(beside(work+"another set's reaction, p50", loaded.p50(), "idle p50", idle.p50()))
	r.add(beside(work+"another set's reaction, p50", loaded.p50(), "put and watch under that load, p50", floor.p50()))
	r.add(within(10, work+"another set's reaction, p99", loaded.p99(), "idle p50", idle.p50()))
	r.add(within(1.5, work+"another set's reaction, p99", loaded.p99(), "put and watch under that load, p99", floor.p99()))
	r.add(row{work: work + "Consul's CPU", measured: ofCore(consulAfter.coresSince(consulBefore))})
	r.add(row{work: work + "farm CPU", measured: ofCore(farmAfter.coresSince(farmBefore))})
	r.add(row{work: work + "pods updated", measured: fmt.Sprintf("%s in %s", commas(int(updated.Load())), duration(farmAfter.at.Sub(farmBefore.at)))})
	return nil
}

// churn changes labels on a fixed schedule, however slow the answers are, until
// each of the timed pods has had its trial. It takes a floor beside each.
func (r *rig) churn(ctx context.Context, timed []pod) (took, floor samples, err error) {
	bystanders := slices.DeleteFunc(slices.Clone(r.nodes), func(n *node) bool { return n.without != "" })
	took, floor = make(samples, len(timed)), make(samples, len(timed))
	group, ctx := errgroup.WithContext(ctx)
	began := time.Now()
	for i := range len(timed) * timedEvery {
		if pace.Sleep(ctx, time.Until(began.Add(time.Duration(i)*time.Second/changesPerSecond))) != nil {
			return nil, nil, errors.Join(group.Wait(), ctx.Err())
		}
		if i%timedEvery == 0 {
			group.Go(func() (err error) {
				took[i/timedEvery], err = r.relabel(ctx, timed[i/timedEvery])
				return err
			})
			continue
		}
		if i%timedEvery == timedEvery/2 {
			group.Go(func() (err error) {
				key, value := "bench/"+strconv.Itoa(i)+"/floor", []byte("1")
				floor[i/timedEvery], err = r.store.time(ctx, trial{settle, []kv.Op{put(key, value)}, key, holds(value)})
				return err
			})
		}
		change := bystanders[r.rng.IntN(len(bystanders))].label(labels.Set{"build": strconv.Itoa(i)})
		group.Go(func() error { return r.store.write(ctx, change) })
	}
	return took, floor, group.Wait()
}

// keepRolling rolls out one version of a set after another, until ctx ends.
func (r *rig) keepRolling(ctx context.Context, s *set, updated *atomic.Int64) error {
	for {
		s = s.nextVersion()
		if err := r.store.write(ctx, s.apply()); err != nil {
			return err
		}
		for waiting := r.inWaves(s); len(waiting) > 0; {
			count, err := r.followRollout(ctx, waiting)
			if err != nil {
				return err
			}
			updated.Add(int64(count))
			waiting = waiting[count:]
		}
		err := r.store.await(ctx, keys.Status(s.ref), func(entry kv.Entry) bool {
			st := decodeStatus(entry)
			return st.Revision == s.blueprint.Revision && st.State == status.Converged
		})
		if err != nil {
			return err
		}
	}
}

// inWaves returns a set's pods in the order of a rollout: by site, then by name.
func (w *world) inWaves(s *set) []pod {
	return slices.SortedStableFunc(slices.Values(w.pods(s)), func(a, b pod) int { return cmp.Compare(a.node.labels["site"], b.node.labels["site"]) })
}

// followRollout plays the nodes that a rollout reaches next.
// It returns how many of them reported.
func (r *rig) followRollout(ctx context.Context, waiting []pod) (int, error) {
	if err := r.store.await(ctx, waiting[0].key(keys.Intents), waiting[0].placed); err != nil {
		return 0, err
	}
	var next []string
	for _, p := range waiting[:min(len(waiting), kv.MaxOps/2)] {
		next = append(next, p.key(keys.Intents))
	}
	intents, err := r.store.getAll(ctx, next)
	count := 0
	for count < len(intents) && waiting[count].placed(intents[count]) {
		count++
	}
	if err != nil {
		return 0, err
	}
	return count, r.store.send(ctx, transactions(each(waiting[:count], pod.report)))
}

package main

import (
	"context"
	"fmt"
	"time"

	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/pkg/types"
)

const (
	fewSets  = 250
	manySets = 1_000
	// crowdedPod is the pod id of a tenth of the sets.
	crowdedPod types.PodID = "proxy"
)

// setCosts is what a number of sets cost a farm.
type setCosts struct {
	start         time.Duration
	label, newSet samples
	floor         samples
	peakRSS       uint64
	connections   row
}

// manySets shows how costs grow with the number of sets.
func (b *bench) manySets(ctx context.Context) error {
	few, many := b.scaled(fewSets), b.scaled(manySets)
	base, err := b.measureSets(ctx, few)
	if err != nil {
		return err
	}
	got, err := b.measureSets(ctx, many)
	if err != nil {
		return err
	}
	const growth = manySets / fewSets
	work, against := commas(many)+" sets: ", "at "+commas(few)+" sets"
	b.add(beside(work+"label a node until its intent exists, p99", got.label.p99(), "put and watch", got.floor.p99()))
	b.add(within(growth, work+"label a node until its intent exists, p50", got.label.p50(), against, base.label.p50()))
	b.add(within(growth, work+"a new set that shares a pod id gets its status, p50", got.newSet.p50(), against, base.newSet.p50()))
	b.add(within(growth, work+"cold start", got.start, against, base.start))
	b.add(row{
		work: work + "peak RSS", measured: mebibytes(got.peakRSS), against: against + ": " + mebibytes(base.peakRSS),
		ratio: times(ratio(got.peakRSS, base.peakRSS)), target: fmt.Sprintf("at most %d×", growth), verdict: judge(got.peakRSS <= growth*base.peakRSS),
	})
	got.connections.against = against + ": " + base.connections.measured
	b.add(got.connections)
	return nil
}

// rackSets returns sets of one rack each. A tenth share one pod id, the rest of
// the first half share theirs in pairs, and sets that share select different racks.
func rackSets(count, racks int) []*set {
	var sets []*set
	for i := range count {
		podID := types.PodID(fmt.Sprintf("solo%04d", i))
		if crowd := count / 10; i < crowd {
			podID = crowdedPod
		} else if i < count/2 {
			podID = types.PodID(fmt.Sprintf("pair%04d", (i-crowd)/2))
		}
		sets = append(sets, newSet(types.SetID(fmt.Sprintf("team%04d", i)), podID, rackName(i%racks), 0))
	}
	return sets
}

func (b *bench) measureSets(ctx context.Context, count int) (got setCosts, err error) {
	w := newWorld(b.seed, b.scaled(smallFleet))
	racks := len(w.nodes) / nodesPerRack
	w.sets = rackSets(count, racks)
	missing := w.withhold(b.trials, w.sets)
	// Each of these makes the crowd larger, so there are few, on the racks that it lacks.
	var newcomers []*set
	for i := range min(max(1, b.trials/10), racks/2) {
		newcomers = append(newcomers, newSet(types.SetID(fmt.Sprintf("new%04d", i)), crowdedPod, rackName(racks-1-i), 0))
	}
	phase := func(name string) string { return fmt.Sprintf("%s-%d-sets", name, count) }

	err = b.withRig(ctx, w, func(ctx context.Context, r *rig) (err error) {
		got.start, err = r.coldStart(ctx, phase("start"))
		if err != nil {
			return err
		}
		got.floor, err = r.putAndWatch(ctx)
		if err != nil {
			return err
		}
		got.label, err = r.measure(ctx, phase("label"), missing, r.relabel)
		if err != nil {
			return err
		}
		err = r.profiled(ctx, phase("new"), func() (err error) {
			got.newSet, err = series(ctx, newcomers, r.addSet)
			return err
		})
		if err != nil {
			return err
		}
		used, err := r.farm.usage()
		got.peakRSS, got.connections = used.peakRSS, r.farm.connections.row(commas(count)+" sets")
		return err
	})
	return got, err
}

// addSet times a new set's first status. Its nodes then report on their pods.
func (r *rig) addSet(ctx context.Context, s *set) (time.Duration, error) {
	took, err := r.store.time(ctx, trial{settle, []kv.Op{s.apply()}, keys.Status(s.ref), kv.Entry.Exists})
	if err != nil {
		return 0, err
	}
	for _, p := range r.pods(s) {
		if err := r.store.await(ctx, p.key(keys.Intents), p.placed); err != nil {
			return 0, err
		}
	}
	return took, r.store.send(ctx, transactions(each(r.pods(s), pod.report)))
}

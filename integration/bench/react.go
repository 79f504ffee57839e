package main

import (
	"context"
	"fmt"
	"time"
)

const (
	smallFleet = 1_000
	peerFleet  = 5_000
	hugeFleet  = 100_000

	labelWork  = "Label a node until its intent exists"
	repairWork = "A deleted intent comes back"
	unseenWork = "A node with an unseen name prefix gets its intent"

	maxUnseen = 250 * time.Millisecond
)

// reactions are the trials on one fleet.
type reactions struct{ floor, label, repair, join samples }

// oneSetWorld has one set on all nodes but one for each trial.
func (b *bench) oneSetWorld(size int) (w *world, missing []pod) {
	w = newWorld(b.seed, b.scaled(size))
	w.sets = []*set{everywhere("logship")}
	return w, w.withhold(b.trials, w.sets)
}

// labelTrials starts the farm, and measures the floor and the labelling of nodes.
func (r *rig) labelTrials(ctx context.Context, missing []pod) (got reactions, err error) {
	if _, err = r.coldStart(ctx, fmt.Sprintf("start-%d-nodes", len(r.nodes))); err != nil {
		return got, err
	}
	got.floor, err = r.putAndWatch(ctx)
	if err != nil {
		return got, err
	}
	got.label, err = r.measure(ctx, fmt.Sprintf("label-%d-nodes", len(r.nodes)), missing, r.relabel)
	return got, err
}

func (b *bench) addTrials(work string, w *world, s, floor samples) {
	for _, r := range s.rows(fmt.Sprintf("%s, %s nodes", work, commas(len(w.nodes))), floor) {
		b.add(r)
	}
}

// react measures the two reactions that Kubernetes has too.
func (b *bench) react(ctx context.Context) error {
	w, missing := b.oneSetWorld(peerFleet)
	var ours, peer reactions
	err := b.withRig(ctx, w, func(ctx context.Context, r *rig) (err error) {
		ours, err = r.labelTrials(ctx, missing)
		if err != nil {
			return err
		}
		ours.repair, err = r.measure(ctx, "repair", shuffled(w.rng, w.pods(w.sets[0]))[:b.trials], r.repair)
		return err
	})
	if err != nil {
		return err
	}
	if b.peers {
		peer, err = b.kubeReact(ctx, w, missing)
	}
	size := fmt.Sprintf(", %s nodes, p50", commas(len(w.nodes)))
	b.addTrials(labelWork, w, ours.label, ours.floor)
	b.add(faster(5, labelWork+size, ours.label.p50(), peer.label.p50()))
	b.addTrials(repairWork, w, ours.repair, ours.floor)
	b.add(faster(5, repairWork+size, ours.repair.p50(), peer.repair.p50()))
	return err
}

// smallReactions measures what the reactions of large fleets are compared with.
func (b *bench) smallReactions(ctx context.Context) (small *world, base reactions, err error) {
	small, missing := b.oneSetWorld(smallFleet)
	err = b.withRig(ctx, small, func(ctx context.Context, r *rig) (err error) {
		base, err = r.labelTrials(ctx, missing)
		return err
	})
	return small, base, err
}

// scaleUp compares a reaction in a huge fleet with the same in a small one.
func (b *bench) scaleUp(ctx context.Context) error {
	small, base, err := b.smallReactions(ctx)
	if err != nil {
		return err
	}
	b.addTrials(labelWork, small, base.label, base.floor)

	w, missing := b.oneSetWorld(hugeFleet)
	return b.withRig(ctx, w, func(ctx context.Context, r *rig) error {
		got, err := r.labelTrials(ctx, missing)
		if err != nil {
			return err
		}
		fleet := commas(len(w.nodes)) + " nodes"
		b.addTrials(labelWork, w, got.label, got.floor)
		b.add(within(3, labelWork+", "+fleet+", p50", got.label.p50(), "at "+commas(len(small.nodes))+" nodes", base.label.p50()))

		var newcomers []pod
		for _, name := range unseenNames(w.rng, w.nodes, b.trials) {
			newcomers = append(newcomers, pod{w.newNode(name, roles[0], sites[0], rackName(0)), w.sets[0]})
		}
		got.join, err = r.measure(ctx, "unseen", newcomers, r.join)
		if err != nil {
			return err
		}
		b.addTrials(unseenWork, w, got.join, got.floor)
		b.add(row{
			work: unseenWork + ", " + fleet + ", p50", measured: duration(got.join.p50()),
			target: "at most " + duration(maxUnseen), verdict: judge(got.join.p50() <= maxUnseen),
		})
		used, err := r.farm.usage()
		if err != nil {
			return err
		}
		b.add(row{work: fleet + ": peak RSS", measured: mebibytes(used.peakRSS)})
		b.add(r.farm.connections.row(fleet))
		return nil
	})
}

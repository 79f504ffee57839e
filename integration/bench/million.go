package main

import "context"

const (
	millionNodes  = 50_000
	maxMillionRSS = 1 << 30
)

// million has one farm serve twenty sets on each of 50,000 nodes.
func (b *bench) million(ctx context.Context) error {
	small, base, err := b.smallReactions(ctx)
	if err != nil {
		return err
	}
	w := newWorld(b.seed, b.scaled(millionNodes))
	for _, name := range daemons {
		w.sets = append(w.sets, everywhere(name))
	}
	missing, name := w.withhold(b.trials, w.sets), commas(len(w.nodes)*len(w.sets))+" pods"
	return b.withRig(ctx, w, func(ctx context.Context, r *rig) error {
		got, err := r.labelTrials(ctx, missing)
		if err != nil {
			return err
		}
		b.addTrials(name+": "+labelWork, w, got.label, got.floor)
		b.add(within(3, name+": "+labelWork+", p50", got.label.p50(), "at "+commas(len(small.nodes))+" nodes", base.label.p50()))
		used, err := r.farm.usage()
		if err != nil {
			return err
		}
		b.add(row{work: name + ": peak RSS", measured: mebibytes(used.peakRSS), target: "under " + mebibytes(maxMillionRSS), verdict: judge(used.peakRSS < maxMillionRSS)})
		b.add(r.farm.connections.row(name))
		return nil
	})
}

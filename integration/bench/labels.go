package main

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/dsfarm/dsfarm/pkg/labels"
)

const (
	fewLabels  = 3_000
	manyLabels = 30_000
	labelRuns  = 5
)

// manyLabels shows how commands grow with the labels of a node that a set does not select.
func (b *bench) manyLabels(ctx context.Context) error {
	w, missing := b.oneSetWorld(smallFleet)
	n, id := missing[0].node, string(w.sets[0].ref.ID)
	return b.withRig(ctx, w, func(ctx context.Context, r *rig) error {
		for _, command := range []struct {
			name string
			args []string
		}{
			{"explain", []string{"explain", "ds/" + id, string(n.name)}},
			{"describe node", []string{"describe", "node/" + string(n.name)}},
			{"label", []string{"label", "node/" + string(n.name), "one=more"}},
		} {
			few, err := r.timeWithLabels(ctx, n, b.scaled(fewLabels), command.args)
			if err != nil {
				return err
			}
			many, err := r.timeWithLabels(ctx, n, b.scaled(manyLabels), command.args)
			if err != nil {
				return err
			}
			work := fmt.Sprintf("`dsfarm %s` on a node with %s labels", command.name, commas(b.scaled(manyLabels)))
			b.add(within(manyLabels/fewLabels, work, many, "with "+commas(b.scaled(fewLabels)), few))
		}
		return nil
	})
}

// timeWithLabels returns the median time of a command.
func (r *rig) timeWithLabels(ctx context.Context, n *node, count int, args []string) (time.Duration, error) {
	more := labels.Set{}
	for i := range count {
		more["k"+strconv.Itoa(i)] = "v"
	}
	took, err := series(ctx, make([]struct{}, labelRuns), func(ctx context.Context, _ struct{}) (time.Duration, error) {
		if err := r.store.write(ctx, n.label(more)); err != nil {
			return 0, err
		}
		began := time.Now()
		err := r.command(ctx, args)
		return time.Since(began), err
	})
	return took.p50(), err
}

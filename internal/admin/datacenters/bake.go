package datacenters

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/dsfarm/dsfarm/internal/admin"
	"github.com/dsfarm/dsfarm/internal/admin/wait"
	"github.com/dsfarm/dsfarm/internal/api"
	"github.com/dsfarm/dsfarm/internal/base/pace"
	"github.com/dsfarm/dsfarm/internal/consul"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/kv"
)

const (
	lookEvery = 500 * time.Millisecond
	// countEvery spaces out the counts of restarts, which read every pod's keys.
	countEvery = 30 * time.Second
)

// Bake watches converged sets for some time, and fails as soon as one does. Only a whole
// bake is recorded, so one that is cut short starts again.
func (t *Trial) Bake(ctx context.Context, length time.Duration) error {
	done, err := t.baked(ctx, length)
	if err != nil {
		return err
	}
	if done {
		t.report(fmt.Sprintf("baked for %s before", length))
		return nil
	}
	if err := t.watch(ctx, length); err != nil {
		return err
	}
	for _, spec := range t.specs {
		_, err := t.client.Txn(ctx, kv.Unchanged(keys.Spec(spec.ref), spec.index),
			kv.Op{Verb: kv.Set, Key: keys.Baked.Set(spec.ref), Value: bakeRecord(spec.index, length)})
		if consul.IsConflict(err) {
			return replaced(spec.ref)
		} else if err != nil {
			return fmt.Errorf("record the bake of %s: %w", spec.ref, err)
		}
	}
	t.report(fmt.Sprintf("baked for %s", length))
	return nil
}

func (t *Trial) baked(ctx context.Context, length time.Duration) (bool, error) {
	for _, spec := range t.specs {
		record, err := t.client.Get(ctx, keys.Baked.Set(spec.ref))
		if err != nil || !covers(record.Value, spec.index, length) {
			return false, err
		}
	}
	return true, nil
}

func (t *Trial) watch(ctx context.Context, length time.Duration) error {
	first := t.Standings
	before, err := t.pods(ctx)
	if err != nil {
		return err
	}
	t.report(fmt.Sprintf("baking for %s", length))
	began := time.Now()
	clock, counted := stopwatch{last: began}, began
	refusals, _ := wait.Refusals{}.After(nil, began)
	for pause := lookEvery; ; {
		if err := pace.Sleep(ctx, pause); err != nil {
			return err
		}
		now := time.Now()
		err := t.look(ctx)
		clock = clock.tick(now, err == nil && !slices.ContainsFunc(t.Standings, func(s wait.Standing) bool { return s.Status == nil }))
		worst := wait.Worst(t.Standings)
		over := clock.watched >= length && worst.Ready
		var after [][]api.Pod
		if err == nil && (over || !worst.Ready || now.Sub(counted) >= countEvery) {
			after, err = t.pods(ctx)
			counted = now
		}
		var refused bool
		if refusals, refused = refusals.After(err, now); refused || errors.Is(err, ErrReplaced) {
			return err
		}
		for i, standing := range t.Standings {
			why := setback(first[i], standing)
			if why == "" && after != nil {
				why = restarted(first[i], before[i], after[i])
			}
			if why != "" {
				return Failure{fmt.Errorf("%s failed %s into its bake: %s", standing.Name, now.Sub(began).Round(time.Second), why), standing}
			}
		}
		switch {
		case err != nil:
			t.report(err.Error())
		case over:
			return nil
		case !worst.Ready:
			t.report(worst.Name + ": " + worst.Summary)
		}
		if t.timeout > 0 && now.Sub(began)-length > t.timeout {
			return Failure{fmt.Errorf("%w at the end of the bake. %s: %s", wait.ErrTimedOut, worst.Name, worst.Summary), worst}
		}
		// A look that was costly is repeated less often.
		pause = max(lookEvery, 5*time.Since(now))
	}
}

// pods returns each set's pods.
func (t *Trial) pods(ctx context.Context) ([][]api.Pod, error) {
	all := make([][]api.Pod, len(t.specs))
	for i, spec := range t.specs {
		pods, _, err := admin.FindPods(ctx, t.client, admin.PodFilter{Owner: spec.ref})
		if err != nil {
			return nil, err
		}
		all[i] = pods
	}
	return all, nil
}

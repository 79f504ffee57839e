package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/dsfarm/dsfarm/internal/base/pace"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/pkg/types"
)

const (
	// An agent is idle once nothing of its own has changed for idleAfter.
	idleAfter = time.Minute

	mostAgentConnections = 4
	mostAgentRequests    = 0.5
	reportsBackWithin    = time.Minute
)

// idleAgents measures the quiet nodes while the others roll out and change labels.
func (r *rig) idleAgents(ctx context.Context, fleet string, g *agentGroups, quietSince time.Time) error {
	r.say("rollouts, and %d label changes a second, around the idle agents", changesPerSecond)
	group, ctx := errgroup.WithContext(ctx)
	measuring, finish := context.WithCancel(ctx)
	defer finish()
	group.Go(func() (err error) {
		for err == nil && measuring.Err() == nil {
			err = r.rollOnce(ctx, g)
		}
		return err
	})
	group.Go(func() error {
		began := time.Now()
		for i := 0; pace.Sleep(measuring, time.Until(began.Add(time.Duration(i)*time.Second/changesPerSecond))) == nil; i++ {
			n := g.busy[r.rng.IntN(len(g.busy))]
			group.Go(func() error { return n.relabel(ctx, r.store, i) })
		}
		return nil
	})
	group.Go(func() error {
		defer finish()
		if err := pace.Sleep(ctx, time.Until(quietSince.Add(idleAfter))); err != nil {
			return err
		}
		return r.addCost(fleet+"rollouts and label changes", func() error { return r.measureIdle(ctx, fleet, g) })
	})
	return group.Wait()
}

func (r *rig) measureIdle(ctx context.Context, fleet string, g *agentGroups) error {
	for _, n := range slices.Concat(g.idle, g.bare) {
		n.meter.take()
	}
	began := time.Now()
	back := make(samples, len(g.robbed))
	group, robbing := errgroup.WithContext(ctx)
	for i, n := range g.robbed {
		group.Go(func() (err error) {
			back[i], err = r.deleteReports(robbing, n.name, g.steady.manifest.ID)
			return err
		})
	}
	if err := errors.Join(group.Wait(), pace.Sleep(ctx, time.Until(began.Add(settledFor)))); err != nil {
		return err
	}
	window := time.Since(began)
	r.addIdle(fmt.Sprintf("%s%d idle ones with a pod", fleet, len(g.idle)), g.idle, window)
	r.addIdle(fmt.Sprintf("%s%d idle ones with none", fleet, len(g.bare)), g.bare, window)
	slowest := slices.Max(back)
	r.add(row{
		work: fmt.Sprintf("%sdeleted reports come back, slowest of %d", fleet, len(back)), measured: duration(slowest),
		target: "within a minute", verdict: judge(slowest <= reportsBackWithin),
	})
	return nil
}

// deleteReports returns how long a pod's reality and health stay away.
func (r *rig) deleteReports(ctx context.Context, node types.NodeName, id types.PodID) (time.Duration, error) {
	reality, health := keys.Realities.Pod(node, id), keys.Healths.Pod(node, id)
	began := time.Now()
	if err := r.store.write(ctx, kv.Op{Verb: kv.Delete, Key: reality}, kv.Op{Verb: kv.Delete, Key: health}); err != nil {
		return 0, err
	}
	// A watch on an absent key would wake at every write in the fleet.
	err := until(ctx, "the reports of "+string(node), func(ctx context.Context) error {
		_ = pace.Sleep(ctx, 4*settle) // The read fails if ctx has ended.
		_, err := r.store.getAll(ctx, []string{reality, health})
		return err
	})
	return time.Since(began), err
}

// addIdle judges a group by its costliest agent.
func (r *rig) addIdle(who string, nodes []*liveNode, window time.Duration) {
	var connections, most, sum int
	for _, n := range nodes {
		peak, requests := n.meter.take()
		connections, most, sum = max(connections, peak), max(most, requests), sum+requests
	}
	rate := float64(most) / window.Seconds()
	r.add(row{
		work: who + ", most connections of any", measured: strconv.Itoa(connections),
		target: fmt.Sprintf("at most %d", mostAgentConnections), verdict: judge(connections <= mostAgentConnections),
	})
	r.add(row{
		work: who + ", most requests a second of any (mean)", measured: fmt.Sprintf("%.2f (%.2f)", rate, float64(sum)/float64(len(nodes))/window.Seconds()),
		target: fmt.Sprintf("at most %v", mostAgentRequests), verdict: judge(rate <= mostAgentRequests),
	})
}

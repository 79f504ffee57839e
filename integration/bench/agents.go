package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/dsfarm/dsfarm/internal/base/pace"
	"github.com/dsfarm/dsfarm/internal/consul"
	"github.com/dsfarm/dsfarm/internal/localconsul"
	"github.com/dsfarm/dsfarm/pkg/labels"
)

const (
	agentFleet = 2_000
	// All agents come from one address here.
	manyConnections = `{"limits": {"http_max_conns_per_client": 100000}}`
	// A session that is not renewed is gone within lapseTime of a new leader.
	lapseTime = 2*consul.SessionTTL + 5*time.Second
)

// agentGroups divides a fleet by what happens to each node.
type agentGroups struct {
	// busy nodes have two sets, of which one rolls out. Idle and robbed ones have only the
	// other, and bare ones have neither. The robbed have their reports deleted.
	busy, idle, bare, robbed []*liveNode
	all                      []*liveNode
	steady, rolling          plainSet
	// version is that of rolling.
	version int
}

// newAgentGroups spreads the quiet nodes evenly over the names, each between busy ones.
func newAgentGroups(w *world) *agentGroups {
	g := &agentGroups{steady: daemonAt("logship", 0), rolling: daemonAt("metrics", 0)}
	quiet := []*[]*liveNode{&g.idle, &g.bare, &g.idle, &g.robbed}
	every := max(len(w.nodes)/40, 3)
	for i, n := range w.nodes {
		live, group := &liveNode{node: n}, &g.busy
		if i%every == 1 {
			group = quiet[i/every%len(quiet)]
			n.labels["without"] = string(g.rolling.ref.ID)
		}
		if group == &g.bare {
			n.labels["env"] = "spare"
		}
		*group, g.all = append(*group, live), append(g.all, live)
	}
	return g
}

func (g *agentGroups) withPods() []*liveNode { return slices.Concat(g.busy, g.idle, g.robbed) }

// manyAgents runs the agent's own dealings with Consul for every node.
func (b *bench) manyAgents(ctx context.Context) error {
	w := newWorld(b.seed, b.scaled(agentFleet))
	g := newAgentGroups(w)
	fleet := commas(len(g.all)) + " agents: "
	// The agents register themselves, so the store starts empty.
	return b.withRigOn(ctx, localconsul.Config{OnDisk: true, Extra: manyConnections}, &world{rng: w.rng}, func(ctx context.Context, r *rig) (err error) {
		if err := r.startFarm(ctx); err != nil {
			return err
		}
		// The agents share the farm's address, so its connections cannot be told apart.
		r.farm.connections.paused.Lock()
		defer r.farm.connections.paused.Unlock()
		for _, n := range slices.Concat(g.idle, g.bare) {
			n.meter, err = r.stage.startMeter(r.server.Addr())
			if err != nil {
				return err
			}
		}
		if err := r.startAgents(ctx, g.all); err != nil {
			return err
		}
		joined, err := r.locks(ctx)
		if err != nil {
			return err
		}
		err = r.addCost(fleet+"a first set, until it is available", func() error { return r.deploy(ctx, g.steady, g.withPods()) })
		if err != nil {
			return err
		}
		quietSince := time.Now()
		if err := r.deploy(ctx, g.rolling, g.busy); err != nil {
			return err
		}
		if err := r.addCost(fleet+"a rollout", func() error { return r.rollOnce(ctx, g) }); err != nil {
			return err
		}
		if err := r.idleAgents(ctx, fleet, g, quietSince); err != nil {
			return err
		}
		if err := r.outage(ctx, fleet, g); err != nil {
			return err
		}
		now, err := r.locks(ctx)
		if err != nil {
			return err
		}
		down := lapsed(joined, now)
		r.add(row{work: fleet + "nodes that were down at any time", measured: strconv.Itoa(down), target: "none", verdict: judge(down == 0)})
		return nil
	})
}

func (r *rig) rollOnce(ctx context.Context, g *agentGroups) error {
	g.version++
	g.rolling = daemonAt(g.rolling.ref.ID, g.version)
	return r.deploy(ctx, g.rolling, g.busy)
}

// addCost reports how long some work takes, and what it costs Consul.
func (r *rig) addCost(what string, work func() error) error {
	before, err := r.consulPid().usage()
	if err := errors.Join(err, work()); err != nil {
		return err
	}
	after, err := r.consulPid().usage()
	if err == nil {
		r.add(costRow(what, before, after))
	}
	return err
}

func costRow(work string, before, after usage) row {
	return row{work: work + "; Consul's CPU", measured: fmt.Sprintf("%s; %s, or %s",
		duration(after.at.Sub(before.at)), duration(after.cpu-before.cpu), ofCore(after.coresSince(before)))}
}

// outage restarts Consul. A set that is applied at once shows when every agent follows
// the store again. It then waits until any session that was not renewed has ended.
func (r *rig) outage(ctx context.Context, fleet string, g *agentGroups) error {
	r.say("restarting Consul")
	// The new process starts with no CPU time.
	began := usage{at: time.Now()}
	if err := r.restartConsul(ctx); err != nil {
		return err
	}
	back, err1 := r.consulPid().usage()
	err2 := r.deploy(ctx, daemonAt("tracing", 0), g.withPods())
	served, err3 := r.consulPid().usage()
	if err := errors.Join(err1, err2, err3); err != nil {
		return err
	}
	r.add(costRow(fleet+"restart Consul, until it takes writes", began, back))
	r.add(costRow(fleet+"the same, until a set applied then is available", began, served))
	return r.addCost(fleet+"at rest afterwards", func() error { return pace.Sleep(ctx, max(lapseTime-time.Since(back.at), consul.SessionTTL)) })
}

// relabel changes a label of a node whose other labels are its agent's.
func (n *liveNode) relabel(ctx context.Context, s *store, build int) error {
	return s.write(ctx, n.label(labels.Set{"build": strconv.Itoa(build)}))
}

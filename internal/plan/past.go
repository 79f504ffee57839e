package plan

import (
	"cmp"
	"slices"

	"github.com/dsfarm/dsfarm/internal/fleet"
	"github.com/dsfarm/dsfarm/internal/plan/rollout"
	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/internal/store/status"
	"github.com/dsfarm/dsfarm/pkg/ds"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// past is what a planner takes to have happened before it first saw a node. With
// the zero value, every wait begins at that moment.
type past struct {
	// served is set if the pods that pass their check have done so for min_ready,
	// apart from those that are warming.
	served                                bool
	warming, timedOut, pastGrace, unheard types.NodeSet
	// looping is set if the pods that have restarted often enough did so lately.
	looping bool
	// unwanted is since when the other unselected nodes have been so.
	unwanted timer
	overdue  []types.NodeName
	// guessed is set if the status counts more nodes than it names, and some of
	// those at hand may be among them.
	guessed bool
}

// storedPast is for a farm that takes a set on. Pods that pass their check count as
// available at once if nothing hangs on it, which spares a settled set from showing
// as progressing after each failover.
func storedPast(s *subject) past {
	state := s.stored.State
	settled := state.Rollout.Good == s.target.Revision && !state.Rollout.Open() && (s.controller == nil || s.Pods <= s.controller.Replicas)
	return past{served: settled, overdue: state.Scale.Overdue, looping: state.Rollout.Looping}
}

// reportedPast is for a preview, which goes by what the set's farm has stored.
func reportedPast(s *subject, nodes []*fleet.Node, horizon Horizon, c *clock) past {
	state := s.stored.State
	p := past{served: true, unwanted: longAgo, overdue: state.Scale.Overdue}
	if horizon == Later {
		return p
	}
	st := status.Decode(s.Status.Value)
	p.unwanted, p.looping = c.at(c.now.Add(-leastGrace)), state.Rollout.Looping
	// A sample's unnamed nodes are taken to be the candidates of lowest rank.
	expand := func(sample status.Sample, rank func(*observation) (kv.Index, bool)) types.NodeSet {
		found, unnamed := types.NewNodeSet(sample.Nodes...), sample.Count-len(sample.Nodes)
		if unnamed <= 0 || len(sample.Nodes) == 0 {
			return found
		}
		likely := candidates(s, nodes, slices.Max(sample.Nodes), rank, c)
		p.guessed = p.guessed || len(likely) > 0
		for _, node := range likely[:min(unnamed, len(likely))] {
			found.Add(node)
		}
		return found
	}
	p.warming = expand(st.Timers.InMinReady, func(o *observation) (kv.Index, bool) {
		if rollout.Recorded(state.Rollout, o.node.Name) {
			return 0, o.class.Serving()
		}
		return ^o.pod.RealityIndex, o.class.Serving()
	})
	p.pastGrace = expand(st.Timers.PastGrace, func(o *observation) (kv.Index, bool) { return o.node.LabelsIndex, o.tenure != ds.Wanted })
	p.unheard = expand(st.Timers.Unheard, func(o *observation) (kv.Index, bool) { return o.pod.IntentIndex, o.owned() && o.unheard })
	if st.ObservedIndex == s.entry().ModifyIndex {
		p.timedOut = expand(st.Timers.TimedOut, func(o *observation) (kv.Index, bool) { return o.pod.IntentIndex, o.owned() && !o.class.Serving() })
	}
	// A charge is stored before the status, and an active set ends it when the pod is available.
	for _, node := range nodes {
		if s.mode == active && rollout.Recorded(state.Rollout, node.Name) {
			p.warming.Add(node.Name)
		}
	}
	return p
}

// candidates returns the nodes after a name that have a rank, lowest rank first.
func candidates(s *subject, nodes []*fleet.Node, after types.NodeName, rank func(*observation) (kv.Index, bool), c *clock) []types.NodeName {
	var names []types.NodeName
	ranks := map[types.NodeName]kv.Index{}
	for _, node := range nodes {
		o, _ := observe(s, node, timers{}, c)
		if r, ok := rank(&o); ok && node.Name > after {
			names, ranks[node.Name] = append(names, node.Name), r
		}
	}
	slices.SortFunc(names, func(a, b types.NodeName) int { return cmp.Or(cmp.Compare(ranks[a], ranks[b]), cmp.Compare(a, b)) })
	return names
}

// timers returns those with which a node starts. observe stops the ones that do not apply.
func (p *past) timers(s *subject, node *fleet.Node, c *clock) timers {
	pod := node.Pod(s.PodID)
	t := timers{intentIndex: pod.IntentIndex, unwanted: p.unwanted}
	if h := node.Health(pod, c.now); h != nil {
		t.restarts = int32(h.Restarts) //nolint:gosec // only compared
	}
	if p.looping && t.restarts >= loopRestarts {
		t.restarted = timers{}.afterRestarts(t.restarts, c).restarted
	}
	if p.timedOut.Has(node.Name) {
		t.unavailable = c.at(c.now.Add(-s.spec.Timeout))
	} else if p.served && !p.warming.Has(node.Name) {
		t.serving = longAgo
	}
	if s.controller != nil && p.unheard.Has(node.Name) {
		t.unavailable = min(t.unavailable, c.at(c.now.Add(-s.controller.ReplaceAfter)))
	}
	if p.pastGrace.Has(node.Name) {
		t.unwanted = longAgo
	}
	if s.controller != nil && node.Down(pod, c.now) && slices.Contains(p.overdue, node.Name) {
		t.down = c.at(c.now.Add(-s.controller.ReplaceAfter))
	}
	return t
}

// reportTimers is what reportedPast reads.
func reportTimers(s *subject, nodes decisions) (t status.Timers) {
	for _, d := range nodes {
		if d.class == rollout.Warming {
			t.InMinReady.Add(d.node.Name)
		}
		if d.timedOut && !s.unreported {
			t.TimedOut.Add(d.node.Name)
		}
		if d.misplaced == neverHeard {
			t.Unheard.Add(d.node.Name)
		}
		if d.tenure == ds.Unwanted {
			t.PastGrace.Add(d.node.Name)
		}
	}
	return t
}

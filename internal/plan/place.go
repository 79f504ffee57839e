package plan

import (
	"maps"
	"slices"

	"github.com/dsfarm/dsfarm/internal/plan/rollout"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/setstate"
	"github.com/dsfarm/dsfarm/pkg/ds"
	"github.com/dsfarm/dsfarm/pkg/rc"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// placement is the nodes that are to gain and lose a pod, first things first.
type placement struct {
	gains, losses decisions
	// unplaced is the number of replicas that have no node.
	unplaced int
}

// place gives each node its move. A node that a gate closes is no gain.
func place(s *subject, state setstate.State, nodes decisions) placement {
	for _, d := range nodes {
		if d.unreadable || d.owned() && s.controller != nil {
			continue
		}
		owner, _ := d.pod.Owner()
		move, other := ds.Place(s.Ref, ds.Node{Selected: d.selected, Draining: d.node.Tainted(keys.Draining), Owner: owner, Tenure: d.tenure, Rivals: d.rivals})
		d.move = move
		if other.ID != "" {
			d.other = new(other)
		}
	}
	if s.controller != nil {
		return placeReplicas(s, state, nodes)
	}
	var p placement
	for _, d := range nodes {
		if d.move == ds.Gain && !d.occupied() {
			d.gate = d.fit(s, s.wantNew(&d.observation, state.Rollout)).New(s.spec.Tolerations, s.order)
		}
		switch {
		case d.move == ds.Gain && d.gate == nil:
			p.gains = append(p.gains, d)
		case d.move == ds.Lose:
			d.cause = unselected
			p.losses = append(p.losses, d)
		}
	}
	return p
}

// unbalanced reports whether a controller has a choice to make, for which it
// needs all its nodes.
func unbalanced(s *subject, nodes decisions) bool {
	return s.controller != nil && s.mode == active &&
		(s.Pods != s.controller.Replicas || slices.ContainsFunc(nodes, func(d *decision) bool { return d.misplaced != noCause }))
}

func placeReplicas(s *subject, state setstate.State, nodes decisions) placement {
	choosing := unbalanced(s, nodes)
	in := rc.Input{Desired: s.controller.Replicas, Static: s.controller.Static, Lowered: state.Scale.Lowered}
	var inPlace, empty, unheard, down []types.NodeName
	for _, d := range nodes {
		if d.owned() {
			in.Replicas = append(in.Replicas, rc.Replica{
				Node: d.node.Name, Misplaced: d.misplaced != noCause, Pinned: d.unreadable, Required: d.required(),
				Healthy: d.class.Serving() || s.unreported, Available: d.class == rollout.Available || s.unreported,
			})
		}
		if d.move != ds.Gain {
			continue
		}
		if d.occupied() && !d.node.Tainted(keys.Draining) {
			d.spare, inPlace = true, append(inPlace, d.node.Name)
			continue
		}
		pod := d.fit(s, s.wantNew(&d.observation, state.Rollout))
		d.gate = pod.New(s.spec.Tolerations, s.order)
		if d.gate == nil && choosing {
			d.gate = pod.BesideDaemons(s.Daemons)
		}
		d.spare = d.gate == nil
		if d.spare && d.unheard {
			unheard = append(unheard, d.node.Name)
		} else if d.spare && d.down {
			down = append(down, d.node.Name)
		} else if d.spare {
			empty = append(empty, d.node.Name)
		}
	}
	if !choosing {
		return placement{}
	}
	// A pod that is there already is preferred, so that no further copy starts. A node
	// that has never reported comes last, and does not stand in for another such.
	in.Candidates = append(inPlace, empty...)
	if !slices.ContainsFunc(nodes, func(d *decision) bool { return d.misplaced == neverHeard }) {
		in.Candidates = append(in.Candidates, unheard...)
	}
	// Only a toleration leaves a node that is down among them. No replica moves to one.
	if !slices.ContainsFunc(nodes, func(d *decision) bool { return d.misplaced != noCause }) {
		in.Candidates = append(in.Candidates, down...)
	}
	chosen := rc.Plan(in)
	p := placement{gains: nodes.named(chosen.Add), losses: nodes.named(slices.Concat(chosen.ScaleDown, chosen.Replaced)), unplaced: chosen.Unplaced}
	for _, d := range p.gains {
		d.spare = false
	}
	for i, d := range p.losses {
		d.move, d.cause = ds.Lose, surplus
		if i < len(chosen.ScaleDown) {
			d.cause = scaledDown
		}
	}
	return p
}

// rescale keeps count of the removals that an operator asked for by lowering
// replicas_desired. Only those are exempt from the removal guard.
func rescale(s *subject, scale setstate.Scale, nodes decisions) setstate.Scale {
	desired := s.controller.Replicas
	return setstate.Scale{
		Replicas: desired,
		Lowered:  min(scale.Lowered+max(0, scale.Replicas-desired), max(0, s.Pods-desired)),
		Labels:   slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(slices.Clone(scale.Labels), maps.Keys(s.controller.PodLabels))))),
		Overdue:  slices.DeleteFunc(slices.Clone(scale.Overdue), func(node types.NodeName) bool { return nodes.find(node) == nil || !nodes.find(node).overdue }),
	}
}

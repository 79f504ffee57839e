package plan

import (
	"fmt"

	"github.com/dsfarm/dsfarm/internal/base/words"
	"github.com/dsfarm/dsfarm/internal/fleet"
	"github.com/dsfarm/dsfarm/internal/plan/rollout"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/status"
)

// Horizon is the moment that a preview is for.
type Horizon uint8

// The horizons.
const (
	// Now goes by the waits that the set's farm has reported.
	Now Horizon = iota + 1
	// Later takes the short waits to be over: a pod that passes its check has done so
	// for min_ready, and a node that mismatches has done so for removal_grace.
	Later
)

// Preview is a plan made by someone who has not been watching, with a verdict for
// each node.
type Preview struct {
	*Plan
	outcome *outcome
}

// NewPreview plans as the set's farm does.
func NewPreview(prefix keys.Prefix, horizon Horizon, in Input) *Preview {
	planner := New(in.Stored.Ref, prefix)
	planner.horizon, planner.timers.short, in.SyncedAt = horizon, longAgo, in.Now
	plan, outcome := planner.plan(in)
	return &Preview{Plan: plan, outcome: outcome}
}

// Guessed reports whether a verdict rests on a count of the set's pods, and so is
// good only if the fleet has all of them.
func (p *Preview) Guessed() bool { return p.outcome.guessed }

// Verdicts returns the nodes that the set selects or has a pod on, and those with
// unreadable labels, in name order.
func (p *Preview) Verdicts() []Verdict {
	verdicts := make([]Verdict, len(p.outcome.nodes))
	for i, d := range p.outcome.nodes {
		verdicts[i] = verdictOf(p.outcome, d)
	}
	return verdicts
}

// Verdict returns where any node stands.
func (p *Preview) Verdict(node *fleet.Node) Verdict {
	if d := p.outcome.nodes.find(node.Name); d != nil {
		return verdictOf(p.outcome, d)
	}
	s := p.outcome.set
	return Unselected(s.prefix, s.Set, s.Invalid != nil, node)
}

// Unselected returns the verdict on a node that is not among a set's Verdicts.
// The set is nil if it has no spec.
func Unselected(prefix keys.Prefix, set *fleet.Set, invalid bool, node *fleet.Node) Verdict {
	v := Verdict{Node: node.Name, Reason: status.NotSelected}
	switch {
	case set == nil:
		v.Detail = "the set has no spec"
	case invalid || set.Err != nil:
		v.Detail = "the set's spec is invalid, so it takes no new node"
	case !node.Exists():
		v.Detail = fmt.Sprintf("there is no such node: %s does not exist", prefix.Arg(keys.NodeLabels.Node(node.Name)))
	case set.Spec.NodeName != "" && set.Spec.NodeName != node.Name:
		v.Detail = "the set's node_name is " + string(set.Spec.NodeName)
	case node.Selection(set.Spec).Awaits != "":
		v.Detail = whyUnknown(node, node.Selection(set.Spec).Awaits)
	case set.Spec.Selector.Matches(node.Labels):
		v.Detail = "the set has not acted on this node yet"
	default:
		v.Detail = "the selector " + words.Clip(set.Spec.Selector.Explain(node.Labels))
	}
	return v
}

func verdictOf(o *outcome, d *decision) Verdict {
	v := Verdict{Node: d.node.Name, Reason: reasonOf(o, d), Detail: detailOf(o, d), Owned: d.owned(), Available: d.class == rollout.Available}
	if d.owned() {
		v.Revision, v.Current, v.Good = d.revision(), d.current(), d.pod.Intent != nil && o.set.isGood(d.pod.Intent)
	}
	if v.Reason == status.Requires {
		v.Awaits = d.gate.Awaits
	}
	if d.selected && o.set.target.Awaits(d.node.Labels, d.node.Labelling.Unknown) == "" {
		v.Override = o.set.target.Pick(d.node.Labels).Override
	}
	return v
}

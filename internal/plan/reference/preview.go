package reference

import (
	"fmt"

	"github.com/dsfarm/dsfarm/internal/base/words"
	"github.com/dsfarm/dsfarm/internal/fleet"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/status"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// Preview is a plan made with no past to go on, with a verdict for each node.
type Preview struct {
	*Plan
	round *round
	spots map[types.NodeName]*spot
}

// NewPreview plans as the set's farm will once its short waits are over: a pod
// that passes its check is taken to have done so for min_ready, and a node that
// mismatches to have done so for removal_grace.
func NewPreview(ref types.SetRef, prefix keys.Prefix, in Input) *Preview {
	planner := New(ref, prefix)
	planner.previewing = true
	r := planner.run(in)
	spots := make(map[types.NodeName]*spot, len(r.spots))
	for _, s := range r.spots {
		spots[s.node.Name] = s
	}
	return &Preview{Plan: r.plan, round: r, spots: spots}
}

// Verdicts returns the nodes that the set selects or has a pod on, and those with
// unreadable labels, in name order.
func (p *Preview) Verdicts() []Verdict {
	verdicts := make([]Verdict, len(p.round.spots))
	for i, s := range p.round.spots {
		verdicts[i] = s.verdict()
	}
	return verdicts
}

// Verdict returns where any node stands. The state must not have changed since
// the preview was made.
func (p *Preview) Verdict(node *fleet.Node) Verdict {
	if s, ok := p.spots[node.Name]; ok {
		return s.verdict()
	}
	r, v := p.round, Verdict{Node: node.Name, Reason: status.NotSelected}
	switch {
	case r.mode == deleted:
		v.Detail = "the set has no spec"
	case r.mode == invalid:
		v.Detail = "the set's spec is invalid, so it takes no new node"
	case !node.Exists():
		v.Detail = fmt.Sprintf("there is no such node: %s does not exist", r.prefix.Arg(keys.NodeLabels.Node(node.Name)))
	case r.spec.NodeName != "" && r.spec.NodeName != node.Name:
		v.Detail = "the set's node_name is " + string(r.spec.NodeName)
	default:
		v.Detail = "the selector " + words.Clip(r.spec.Selector.Explain(node.Labels))
	}
	return v
}

func (s *spot) verdict() Verdict {
	v := Verdict{Node: s.node.Name, Reason: s.reason, Detail: s.detail, Owned: s.owned, Available: s.available}
	if s.owned {
		v.Revision = s.revision()
	}
	return v
}

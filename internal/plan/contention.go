package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dsfarm/dsfarm/internal/base/words"
	"github.com/dsfarm/dsfarm/internal/fleet"
	"github.com/dsfarm/dsfarm/internal/store/alertbook"
	"github.com/dsfarm/dsfarm/internal/store/status"
	"github.com/dsfarm/dsfarm/pkg/ds"
	"github.com/dsfarm/dsfarm/pkg/labels"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// Overlap says whether two sets could contend for some node, existing or not.
type Overlap struct {
	Possible bool
	// Example holds the labels of such a node.
	Example labels.Set
}

// FindOverlap compares two valid sets. It can take a while for long selectors.
func FindOverlap(a, b *fleet.Set) Overlap {
	if !ds.Contend(a.Ref.Kind, b.Ref.Kind) {
		return Overlap{}
	}
	if fleet.CompareRefs(a.Ref, b.Ref) > 0 {
		a, b = b, a
	}
	example, possible := ds.Overlap(a.Spec, b.Spec)
	return Overlap{Possible: possible, Example: example}
}

// maxPairAlerts bounds the alerts that one set raises about rivals. A hundred
// sets that all contend would otherwise page five thousand times.
const maxPairAlerts = 10

// reportRivals describes each set that does or could want the same nodes, and
// reports whether any does. Both sets of a pair show it; the younger alerts.
func reportRivals(r *report, o *outcome, overlap func(a, b *fleet.Set) (Overlap, bool)) (contended bool) {
	s, shared := r.set, map[types.SetRef]decisions{}
	for _, d := range o.nodes {
		for _, rival := range d.rivals {
			if d.selected && ds.Contend(s.Ref.Kind, rival.Set.Kind) {
				shared[rival.Set] = append(shared[rival.Set], d)
			}
		}
	}
	raised := 0
	pair := func(with rival, nodes decisions, c alertbook.Condition) {
		younger := with.Set
		if with.Older {
			younger = s.Ref
		}
		c.Details["younger"], c.Remedies = younger.String(), pairRemedies(s, younger)
		r.problem(status.Reason(c.Name), nodes, c.Summary+". "+c.Description, c.Remedies...)
		if with.Older && raised < maxPairAlerts {
			raised++
			r.conditions = append(r.conditions, c)
		}
	}
	for _, rival := range s.rivals {
		if nodes := shared[rival.Set]; len(nodes) > 0 {
			pair(rival, nodes, contention(s, rival.set, nodes))
		}
	}
	for _, rival := range s.rivals {
		if overlap == nil || len(shared[rival.Set]) > 0 || !ds.Contend(s.Ref.Kind, rival.Set.Kind) {
			continue
		}
		if found, known := overlap(s.Set, rival.set); !known {
			r.keep(alertbook.Overlap, inOrder(s.Ref, rival.Set)...)
		} else if found.Possible {
			pair(rival, nil, overlapping(s, rival.set, found.Example))
		}
	}
	blocked := o.nodes.where(func(d *decision) bool { return d.move == ds.Yield && len(d.rivals) == 0 })
	if len(blocked) > 0 {
		r.problem(status.Contended, blocked, detailOf(o, blocked[0])+". Enable, mend or delete that set to free the pod.")
	}
	return len(shared) > 0 || len(blocked) > 0
}

func inOrder(sets ...types.SetRef) []types.SetRef {
	slices.SortFunc(sets, fleet.CompareRefs)
	return sets
}

// pairCondition begins its description with what each set selects.
func pairCondition(name alertbook.Name, s *subject, other *fleet.Set) alertbook.Condition {
	c := alertbook.Condition{Name: name, Sets: inOrder(s.Ref, other.Ref), Details: map[string]string{
		"pod":              string(s.PodID),
		s.Ref.String():     Selection(s.spec),
		other.Ref.String(): Selection(other.Spec),
	}}
	a, b := c.Sets[0].String(), c.Sets[1].String()
	c.Description = fmt.Sprintf("%s selects %s; %s selects %s.", a, c.Details[a], b, c.Details[b])
	return c
}

func contention(s *subject, other *fleet.Set, nodes decisions) alertbook.Condition {
	c := pairCondition(alertbook.Contention, s, other)
	c.Summary = fmt.Sprintf("%s and %s both want pod %s on %s", c.Sets[0], c.Sets[1], s.PodID, nodes)
	c.Description += " Each node keeps the pod that it has. Change a selector or the nodes' labels so that only one set matches."
	c.Details["nodes"] = nodes.String()
	c.Nodes = alertbook.AllOrNone(nodes.first(alertbook.MaxNodes + 1))
	return c
}

func overlapping(s *subject, other *fleet.Set, example labels.Set) alertbook.Condition {
	c := pairCondition(alertbook.Overlap, s, other)
	node := "a node with no labels"
	if len(example) > 0 {
		node = "a node labelled " + words.Clip(example.String())
	}
	c.Summary = fmt.Sprintf("%s and %s would both want pod %s on %s", c.Sets[0], c.Sets[1], s.PodID, node)
	c.Description += " No node matches both yet. Narrow a selector so that none can."
	c.Details["example_labels"] = words.Clip(example.String())
	return c
}

// Selection says in words which nodes a spec selects.
func Selection(spec *types.Spec) string {
	var parts []string
	if spec.NodeName != "" {
		parts = append(parts, "node "+string(spec.NodeName))
	}
	if selector := spec.Selector.String(); selector != "" {
		parts = append(parts, words.Clip(selector))
	}
	if len(parts) == 0 {
		return "every node"
	}
	return strings.Join(parts, " if ")
}

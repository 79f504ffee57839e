package reference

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

// overlap is the outcome of comparing one version of each of two specs.
type overlap struct {
	ours, theirs *fleet.Set
	example      labels.Set
	possible     bool
}

// maxPairAlerts bounds the alerts that one set raises about rivals. A hundred
// sets that all contend would otherwise page five thousand times.
const maxPairAlerts = 10

// reportRivals describes each set that does or could want the same nodes, and
// reports whether any does. Both sets of a pair show it; the younger alerts.
func (r *round) reportRivals() (contended bool) {
	shared := map[*fleet.Set][]*spot{}
	var blocked []*spot
	for _, s := range r.spots {
		if !s.selected {
			continue
		}
		for _, rival := range s.rivals {
			if r.contends(rival.Ref) {
				shared[rival] = append(shared[rival], s)
			}
		}
		if s.reason == status.Contended && len(s.rivals) == 0 {
			blocked = append(blocked, s)
		}
	}
	raised := 0
	pair := func(rival *fleet.Set, spots []*spot, c alertbook.Condition) {
		r.problem(status.Reason(c.Name), spots, c.Summary+". "+c.Description)
		if rival.OlderThan(r.set) && raised < maxPairAlerts {
			raised++
			r.plan.Conditions = append(r.plan.Conditions, c)
		}
	}
	for _, rival := range r.rivals {
		if spots := shared[rival]; len(spots) > 0 {
			pair(rival, spots, r.contention(rival, spots))
		}
	}
	known := r.overlaps
	r.overlaps = make(map[types.SetRef]overlap, len(r.rivals))
	for _, rival := range r.rivals {
		o := known[rival.Ref]
		if !r.contends(rival.Ref) {
			continue
		}
		if o.ours != r.set || o.theirs != rival {
			o = overlap{ours: r.set, theirs: rival}
			o.example, o.possible = ds.Overlap(r.spec, rival.Spec)
		}
		r.overlaps[rival.Ref] = o
		if o.possible && len(shared[rival]) == 0 {
			pair(rival, nil, r.overlapping(rival, o.example))
		}
	}
	if len(blocked) > 0 {
		r.problem(status.Contended, blocked, blocked[0].detail+". Enable, mend or delete that set to free the pod.")
	}
	// Whether a set with a broken spec still contends is unknown. Its alerts stay.
	r.plan.Unsure = r.state.InvalidSets(r.pod)
	return len(shared) > 0 || len(blocked) > 0
}

func (r *round) pairWith(name alertbook.Name, rival *fleet.Set) alertbook.Condition {
	sets := []types.SetRef{r.ref, rival.Ref}
	slices.SortFunc(sets, fleet.CompareRefs)
	return alertbook.Condition{Name: name, Sets: sets, Details: map[string]string{
		"pod":              string(r.pod),
		r.ref.String():     Selection(r.spec),
		rival.Ref.String(): Selection(rival.Spec),
	}}
}

func selections(c alertbook.Condition) string {
	a, b := c.Sets[0].String(), c.Sets[1].String()
	return fmt.Sprintf("%s selects %s; %s selects %s.", a, c.Details[a], b, c.Details[b])
}

func (r *round) contention(rival *fleet.Set, spots []*spot) alertbook.Condition {
	c := r.pairWith(alertbook.Contention, rival)
	c.Summary = fmt.Sprintf("%s and %s both want pod %s on %s", c.Sets[0], c.Sets[1], r.pod, listNodes(spots))
	c.Description = selections(c) + " Each node keeps the pod that it has. Change a selector or the nodes' labels so that only one set matches."
	c.Details["nodes"] = listNodes(spots)
	return c
}

func (r *round) overlapping(rival *fleet.Set, example labels.Set) alertbook.Condition {
	c := r.pairWith(alertbook.Overlap, rival)
	node := "a node with no labels"
	if len(example) > 0 {
		node = "a node labelled " + words.Clip(example.String())
	}
	c.Summary = fmt.Sprintf("%s and %s would both want pod %s on %s", c.Sets[0], c.Sets[1], r.pod, node)
	c.Description = selections(c) + " No node matches both yet. Narrow a selector so that none can."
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

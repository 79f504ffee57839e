package forecast

import (
	"slices"

	"github.com/dsfarm/dsfarm/internal/fleet"
	"github.com/dsfarm/dsfarm/internal/plan"
	"github.com/dsfarm/dsfarm/internal/store/alertbook"
	"github.com/dsfarm/dsfarm/pkg/labels"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// Conflict is two sets that do, or could, want one pod on the same node.
type Conflict struct {
	// Alert is contention if some real node matches both sets, and else overlap.
	Alert alertbook.Name `json:"alert"`
	// New is set if the change causes the conflict, or spreads it to more nodes.
	New   bool        `json:"new"`
	PodID types.PodID `json:"pod_id"`
	Sets  [2]string   `json:"sets"`
	// Selects says in words which nodes each of Sets selects.
	Selects [2]string        `json:"selects"`
	Nodes   []types.NodeName `json:"nodes"`
	// ExampleLabels would match both sets.
	ExampleLabels labels.Set `json:"example_labels"`
}

// Overlaps returns the conflicts among valid sets that need no knowledge of nodes.
func Overlaps(sets []*fleet.Set) []Conflict { return conflicts(fleet.New(), sets) }

func conflicts(state *fleet.State, sets []*fleet.Set) []Conflict {
	found := []Conflict{}
	for i, a := range sets {
		for _, b := range sets[i+1:] {
			overlap := plan.FindOverlap(a, b)
			if !overlap.Possible {
				continue
			}
			c := Conflict{
				Alert: alertbook.Overlap, New: true, PodID: a.Spec.Manifest.ID,
				Sets: [2]string{a.Ref.String(), b.Ref.String()}, Selects: [2]string{plan.Selection(a.Spec), plan.Selection(b.Spec)},
				Nodes: []types.NodeName{}, ExampleLabels: labels.Set{},
			}
			if overlap.Example != nil {
				c.ExampleLabels = overlap.Example
			}
			for _, name := range state.Select(labels.All(a.Spec.Selector, b.Spec.Selector)) {
				if node := state.Node(name); node.SelectedBy(a.Spec) && node.SelectedBy(b.Spec) {
					c.Alert, c.Nodes = alertbook.Contention, append(c.Nodes, name)
				}
			}
			found = append(found, c)
		}
	}
	return found
}

func (s *Scene) conflicts() []Conflict {
	var active []*fleet.Set
	for _, ref := range s.Sets {
		if set := s.State.Set(ref); s.State.Active(set) {
			active = append(active, set)
		}
	}
	return conflicts(s.State, active)
}

// compare marks the conflicts that are no worse than before, and drops those of
// them that are beside the point.
func (s *Scene) compare(before, after []Conflict) []Conflict {
	for i, c := range after {
		if at := slices.IndexFunc(before, func(old Conflict) bool { return old.Sets == c.Sets }); at >= 0 {
			after[i].New = len(types.NewNodeSet(c.Nodes...).Difference(types.NewNodeSet(before[at].Nodes...))) > 0
		}
	}
	return slices.DeleteFunc(after, func(c Conflict) bool {
		named := slices.ContainsFunc(s.Named, func(ref types.SetRef) bool { return slices.Contains(c.Sets[:], ref.String()) })
		return !c.New && (!named || s.focus != nil)
	})
}

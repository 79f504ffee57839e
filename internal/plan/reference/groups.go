package reference

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dsfarm/dsfarm/internal/base/words"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// Group is the steps that differ only in their node.
type Group struct {
	Action   Action           `json:"action"`
	Revision types.Revision   `json:"revision,omitempty"`
	Why      string           `json:"why"`
	Nodes    []types.NodeName `json:"nodes"`
}

// GroupSteps gathers steps into groups, each with its nodes in name order.
func GroupSteps(steps []Step) []Group {
	var groups []Group
	for _, step := range steps {
		at := slices.IndexFunc(groups, func(g Group) bool {
			return g.Action == step.Action && g.Revision == step.Revision && g.Why == step.Why
		})
		if at < 0 {
			at, groups = len(groups), append(groups, Group{Action: step.Action, Revision: step.Revision, Why: step.Why})
		}
		groups[at].Nodes = append(groups[at].Nodes, step.Node)
	}
	for _, group := range groups {
		slices.Sort(group.Nodes)
	}
	return groups
}

// String returns, say, "3 pods scheduled at revision 1f0c: the node is selected".
func (g Group) String() string {
	text := words.Count(len(g.Nodes), "pod") + " " + strings.ReplaceAll(string(g.Action), "_", " ")
	if g.Revision != "" {
		text += " at revision " + string(g.Revision)
	}
	return fmt.Sprintf("%s: %s", text, g.Why)
}

package reference

import (
	"github.com/dsfarm/dsfarm/internal/base/words"
	"github.com/dsfarm/dsfarm/internal/store/status"
	"github.com/dsfarm/dsfarm/pkg/types"
)

func nodeNames(spots []*spot) []types.NodeName {
	var names []types.NodeName
	for _, s := range spots {
		names = append(names, s.node.Name)
	}
	return names
}

// firstNodes returns as many names as a problem holds.
func firstNodes(spots []*spot) []types.NodeName {
	return nodeNames(spots[:min(len(spots), status.MaxProblemNodes)])
}

func listNodes(spots []*spot) string { return words.List(firstNodes(spots), len(spots)) }

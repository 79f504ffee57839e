package reference

import (
	"fmt"

	"github.com/dsfarm/dsfarm/internal/base/words"
	"github.com/dsfarm/dsfarm/internal/fleet"
	"github.com/dsfarm/dsfarm/internal/store/alertbook"
	"github.com/dsfarm/dsfarm/internal/store/keys"
)

// FleetConditions returns the causes for an alert that belong to no one set.
func FleetConditions(state *fleet.State, prefix keys.Prefix) []alertbook.Condition {
	var spots []*spot
	for _, name := range state.Unreadable().Sorted() {
		spots = append(spots, &spot{node: state.Node(name)})
	}
	if len(spots) == 0 {
		return nil
	}
	return []alertbook.Condition{{
		Name:        alertbook.InvalidLabels,
		Summary:     fmt.Sprintf("the labels of %s cannot be read: %s", words.Count(len(spots), "node"), listNodes(spots)),
		Description: UnreadableLabels(prefix, spots[0].node),
		Details:     map[string]string{"nodes": listNodes(spots)},
	}}
}

package plan

import (
	"fmt"

	"github.com/dsfarm/dsfarm/internal/alerts"
	"github.com/dsfarm/dsfarm/internal/fleet"
	"github.com/dsfarm/dsfarm/internal/keys"
)

// FleetConditions returns the causes for an alert that belong to no one set.
func FleetConditions(state *fleet.State, prefix keys.Prefix) []alerts.Condition {
	var spots []*spot
	for _, name := range state.Unreadable().Sorted() {
		spots = append(spots, &spot{node: state.Node(name)})
	}
	if len(spots) == 0 {
		return nil
	}
	return []alerts.Condition{{
		Name:        alerts.InvalidLabels,
		Summary:     fmt.Sprintf("the labels of %s cannot be read: %s", count(len(spots), "node"), listNodes(spots)),
		Description: UnreadableLabels(prefix, spots[0].node),
		Details:     map[string]string{"nodes": listNodes(spots)},
	}}
}

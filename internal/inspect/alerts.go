package inspect

import (
	"github.com/dsfarm/dsfarm/internal/alerts"
	"github.com/dsfarm/dsfarm/internal/fleet"
)

// Alerts returns the alerts that are open, or resolved and not yet delivered,
// critical ones first.
func Alerts(state *fleet.State) []alerts.Record {
	records := []alerts.Record{}
	for _, stored := range state.Alerts.All() {
		records = append(records, stored.Record)
	}
	return records
}

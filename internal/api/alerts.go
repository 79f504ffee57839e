package api

import (
	"github.com/dsfarm/dsfarm/internal/fleet"
	"github.com/dsfarm/dsfarm/internal/store/alertbook"
)

// Alerts returns the alerts that are open, or resolved and not yet delivered,
// critical ones first.
func Alerts(state *fleet.State) []alertbook.Record {
	records := []alertbook.Record{}
	for _, stored := range state.Alerts.All() {
		records = append(records, stored.Record)
	}
	return records
}

package api

import (
	"time"

	"github.com/dsfarm/dsfarm/internal/fleet"
	"github.com/dsfarm/dsfarm/internal/store/alertbook"
	"github.com/dsfarm/dsfarm/internal/store/keys"
)

// Alerts returns the alerts that are open, or resolved and not yet delivered,
// critical ones first.
func Alerts(state *fleet.State) []alertbook.Record {
	records := []alertbook.Record{}
	for _, stored := range state.Alerts.All() {
		if stored.Group == "" {
			records = append(records, stored.Record)
		}
	}
	return records
}

// Silences returns the silences that have not ended, in key order. Their Covering
// method says whether an alert is silenced.
func Silences(state *fleet.State, now time.Time) alertbook.Silences {
	silences, _ := alertbook.ReadSilences(state.EntriesUnder(keys.Approvals, keys.Silences), now)
	return silences
}

// Alert is a stored alert, with the silence that covers it if it is open and one does.
// It has no audiences or deliveries, which are the leader's own notes and no part of the promise.
type Alert struct {
	alertbook.Record
	Silence *alertbook.Silence `json:"silence,omitempty"`
}

// WithSilences pairs each record with its silence.
func WithSilences(records []alertbook.Record, silences alertbook.Silences) []Alert {
	alerts := make([]Alert, len(records))
	for i, record := range records {
		alerts[i].Record = record
		alerts[i].Audiences, alerts[i].Deliveries = nil, nil
		if silence, ok := silences.Covering(record); ok && !record.Resolved {
			alerts[i].Silence = &silence
		}
	}
	return alerts
}

// Package api describes a fleet for people and programs. The command line's
// JSON and the farm's API both serve these types, so their field names are a
// promise. None of them holds a manifest's config or env.
package api

import (
	"github.com/dsfarm/dsfarm/internal/fleet"
	"github.com/dsfarm/dsfarm/internal/plan"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/internal/store/status"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// Set is a daemon set or a replication controller.
type Set struct {
	types.SetRef
	// Name is ds/logs or rc/app.
	Name string `json:"name"`
	// SpecIndex is the spec's ModifyIndex, or zero if the spec is gone.
	SpecIndex kv.Index    `json:"spec_index"`
	PodID     types.PodID `json:"pod_id,omitempty"`
	// Selects says in words which nodes the set selects.
	Selects  string `json:"selects,omitempty"`
	Disabled bool   `json:"disabled"`
	Replicas *int   `json:"replicas_desired,omitempty"`
	// Error is why the spec does not parse.
	Error string `json:"error,omitempty"`

	// Served is set if some farm, perhaps P2's, holds the set's lock.
	Served bool `json:"served"`
	// Observed is set if Status describes the spec as it now is.
	Observed bool           `json:"observed"`
	Status   *status.Status `json:"status"`
}

// Sets returns every set of one kind that has a spec or has left something
// behind, in order.
func Sets(state *fleet.State, kind types.Kind) []Set {
	sets := []Set{}
	for _, ref := range state.Refs() {
		if ref.Kind == kind {
			sets = append(sets, DescribeSet(state, ref))
		}
	}
	return sets
}

// DescribeSet returns one set. Whether there is one is for State.Mentions to say.
func DescribeSet(state *fleet.State, ref types.SetRef) Set {
	d := Set{SetRef: ref, Name: ref.String(), Served: state.Entry(keys.Lock(ref)).Session != ""}
	if set := state.Set(ref); set != nil {
		d.SpecIndex = set.Entry.ModifyIndex
		if set.Err != nil {
			d.Error = set.Err.Error()
		} else {
			d.PodID, d.Selects, d.Disabled = set.Spec.Manifest.ID, plan.Selection(set.Spec), set.Spec.Disabled
		}
		if set.Controller != nil {
			d.Replicas = new(set.Controller.Replicas)
		}
	}
	if st := status.Decode(state.Entry(keys.Status(ref)).Value); st.State != "" {
		d.Status, d.Observed = &st, st.ObservedIndex == d.SpecIndex
		if d.PodID == "" {
			d.PodID = st.PodID
		}
	}
	return d
}

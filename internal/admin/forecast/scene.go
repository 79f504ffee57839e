// Package forecast predicts what the farms will do after some writes to Consul. It
// runs their planner on a private copy of the fleet, and writes nothing.
package forecast

import (
	"context"
	"time"

	"github.com/dsfarm/dsfarm/internal/consul"
	"github.com/dsfarm/dsfarm/internal/fleet"
	"github.com/dsfarm/dsfarm/internal/plan"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/view"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// Scene is a part of a fleet that can be planned, and changed in private.
type Scene struct {
	*view.Part
	prefix keys.Prefix
	// focus, unless nil, are the nodes that a change is to. A forecast then lists only
	// the pods that the change itself moves, and not the rest of a rollout.
	focus types.NodeSet
}

// Preview returns the next plan for one of the scene's sets.
func (s *Scene) Preview(ref types.SetRef) *plan.Preview { return s.preview(ref, plan.Now, 0) }

func (s *Scene) preview(ref types.SetRef, horizon plan.Horizon, maxWrites int) *plan.Preview {
	return plan.NewPreview(s.prefix, horizon, plan.Input{Fleet: s.State, Stored: s.Stored[ref], Now: time.Now(), MaxWrites: maxWrites})
}

// Read returns the scene of a scope.
func Read(ctx context.Context, client *consul.Client, scope view.Scope) (*Scene, error) {
	part, err := view.ReadPart(ctx, client, scope)
	return &Scene{Part: part, prefix: client.Prefix(), focus: scope.Nodes}, err
}

// Load is Read for a state that has view.Base already. It takes the state over.
func Load(ctx context.Context, client *consul.Client, state *fleet.State, scope view.Scope) (*Scene, error) {
	part, err := view.CompletePart(ctx, client, state, scope)
	return &Scene{Part: part, prefix: client.Prefix(), focus: scope.Nodes}, err
}

package admin

import (
	"context"
	"slices"
	"time"

	"github.com/dsfarm/dsfarm/internal/api"
	"github.com/dsfarm/dsfarm/internal/consul"
	"github.com/dsfarm/dsfarm/internal/fleet"
	"github.com/dsfarm/dsfarm/internal/plan"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/setstate"
	"github.com/dsfarm/dsfarm/internal/view"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// Planning asks for what a set's planner reads, apart from nodes and pods.
func Planning(ref types.SetRef) view.Request {
	return view.Specs().And(view.Request{Keys: []string{keys.Status(ref), keys.Lock(ref), keys.Approval(ref), keys.Deletions}})
}

// Preview plans a set from what a state holds.
func Preview(client *consul.Client, state *fleet.State, past *setstate.Folder) *plan.Preview {
	return plan.NewPreview(client.Prefix(), plan.Input{Fleet: state, Stored: past, Now: time.Now()})
}

// WholeSet returns a state from which one set can be planned: every node, with
// only the pods that bear on that set.
func WholeSet(ctx context.Context, client *consul.Client, past *setstate.Folder) (*fleet.State, error) {
	state, err := view.Read(ctx, client, Planning(past.Ref))
	if err != nil {
		return nil, err
	}
	set := api.DescribeSet(state, past.Ref)
	ids, claims := []types.PodID{set.PodID}, false
	if stored := state.Set(past.Ref); stored != nil && stored.Spec != nil {
		claims = !stored.Spec.Manifest.Claims.IsZero()
	}
	for _, m := range past.Manifests {
		ids, claims = append(ids, m.ID), claims || !m.Claims.IsZero()
	}
	// A pod that claims room must fit beside all of a node's others.
	pods := view.Pods(func(tree keys.Tree, _ types.NodeName, pod types.PodID) bool {
		return claims && tree == keys.Intents || slices.Contains(ids, pod)
	})
	return state, view.Into(ctx, client, state, pods.And(view.Nodes()).And(view.Trees(keys.Claims)))
}

package snapshot

import (
	"context"
	"slices"
	"time"

	"github.com/dsfarm/dsfarm/internal/consul"
	"github.com/dsfarm/dsfarm/internal/fleet"
	"github.com/dsfarm/dsfarm/internal/history"
	"github.com/dsfarm/dsfarm/internal/inspect"
	"github.com/dsfarm/dsfarm/internal/keys"
	"github.com/dsfarm/dsfarm/internal/plan"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// Planning asks for what a set's planner reads, apart from nodes and pods.
func Planning(ref types.SetRef) Request {
	return Specs().And(Request{Keys: []string{keys.Status(ref), keys.Lock(ref), keys.Approval(ref), keys.Deletions}})
}

// Preview plans a set from what a state holds.
func Preview(client *consul.Client, state *fleet.State, past *history.History) *plan.Preview {
	return plan.NewPreview(past.Ref, client.Prefix(), plan.Input{State: state, Memory: past.Memory, Manifests: past.Manifests, Now: time.Now()})
}

// WholeSet returns a state from which one set can be planned: every node, with
// only the pods that bear on that set.
func WholeSet(ctx context.Context, client *consul.Client, past *history.History) (*fleet.State, error) {
	state, err := Read(ctx, client, Planning(past.Ref))
	if err != nil {
		return nil, err
	}
	set := inspect.DescribeSet(state, past.Ref)
	ids, claims := []types.PodID{set.PodID}, false
	if stored := state.Set(past.Ref); stored != nil && stored.Spec != nil {
		claims = !stored.Spec.Manifest.Claims.IsZero()
	}
	for _, m := range past.Manifests {
		ids, claims = append(ids, m.ID), claims || !m.Claims.IsZero()
	}
	// A pod that claims room must fit beside all of a node's others.
	pods := Pods(func(tree keys.Tree, _ types.NodeName, pod types.PodID) bool {
		return claims && tree == keys.Intents || slices.Contains(ids, pod)
	})
	return state, Into(ctx, client, state, pods.And(Nodes()).And(Trees(keys.Claims)))
}

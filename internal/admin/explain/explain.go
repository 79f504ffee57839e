// Package explain says why one node has a set's pod or lacks it, in the
// planner's own words, and what to run about it.
package explain

import (
	"context"
	"errors"
	"slices"

	"github.com/dsfarm/dsfarm/internal/admin/forecast"
	"github.com/dsfarm/dsfarm/internal/api"
	"github.com/dsfarm/dsfarm/internal/consul"
	"github.com/dsfarm/dsfarm/internal/fleet"
	"github.com/dsfarm/dsfarm/internal/plan"
	"github.com/dsfarm/dsfarm/internal/store/status"
	"github.com/dsfarm/dsfarm/internal/view"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// The errors for a name that Consul knows nothing of.
var (
	ErrNoSet  = errors.New("no such set")
	ErrNoNode = errors.New("no such node")
)

// Answer is where a node stands with a set.
type Answer struct {
	Set string `json:"set"`
	plan.Verdict
	// Served is false if no farm is there to act on the verdict.
	Served bool  `json:"served"`
	Fixes  []Fix `json:"fixes"`
}

// Node explains one node. It reads the rest of the fleet only if the answer depends on it.
func Node(ctx context.Context, client *consul.Client, ref types.SetRef, name types.NodeName) (Answer, error) {
	scope := view.Scope{Sets: []types.SetRef{ref}, Nodes: types.NewNodeSet(name), OnlyNodes: true}
	scene, err := forecast.Read(ctx, client, scope)
	if err != nil {
		return Answer{}, err
	}
	state := scene.State
	if !state.Mentions(ref) {
		return Answer{}, ErrNoSet
	}
	if node := state.Node(name); !node.Exists() && node.Record == nil && len(node.Pods) == 0 {
		return Answer{}, ErrNoNode
	}
	preview := scene.Preview(ref)
	if dependsOnOthers(state, api.DescribeSet(state, ref), preview, state.Node(name)) {
		scope.OnlyNodes = false
		if scene, err = forecast.Read(ctx, client, scope); err != nil {
			return Answer{}, err
		}
		state, preview = scene.State, scene.Preview(ref)
	}
	set, verdict := api.DescribeSet(state, ref), preview.Verdict(state.Node(name))
	return Answer{Set: set.Name, Verdict: verdict, Served: set.Served, Fixes: fixes(client.Prefix(), state, set, preview.Status, verdict)}, nil
}

// dependsOnOthers reports whether a preview of one node alone could be wrong:
// the rollout, the guard and the choice of replicas all count a set's pods.
func dependsOnOthers(state *fleet.State, set api.Set, preview *plan.Preview, node *fleet.Node) bool {
	verdict, stored := preview.Verdict(node), set.Status
	if stored != nil && stored.State == status.Invalid && set.Error == "" {
		return true // only the pods that it owns show that its pod id has changed
	}
	switch verdict.Reason {
	case status.Waiting, status.Removing, status.RemovalHeld, status.Required:
		return true
	case status.Contended:
		return slices.ContainsFunc(state.SetsWithPod(set.PodID), func(s *fleet.Set) bool { return s.Controller != nil })
	default:
		surplus := set.Replicas != nil && verdict.Owned && (stored == nil || stored.Scheduled > *set.Replicas)
		return len(preview.Steps) > 0 || surplus || preview.Guessed()
	}
}

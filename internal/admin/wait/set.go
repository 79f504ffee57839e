package wait

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dsfarm/dsfarm/internal/admin/forecast"
	"github.com/dsfarm/dsfarm/internal/api"
	"github.com/dsfarm/dsfarm/internal/consul"
	"github.com/dsfarm/dsfarm/internal/fleet"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/nodeinfo"
	"github.com/dsfarm/dsfarm/internal/store/status"
	"github.com/dsfarm/dsfarm/internal/view"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// Set is ready once a live farm serves it and says that its current spec has converged.
func Set(client *consul.Client, ref types.SetRef) Look {
	return func(ctx context.Context) (Standing, error) {
		state, err := view.Read(ctx, client, view.Set(ref).And(view.Trees(keys.Farms)).And(view.Request{Keys: []string{keys.Restart(ref)}}))
		if err != nil {
			return Standing{}, err
		}
		if state.Set(ref) == nil {
			return Standing{}, ErrNoSet
		}
		standing := judge(state, ref)
		if !standing.Ready {
			return standing, nil
		}
		if state.Entry(keys.Restart(ref)).Exists() {
			return confirm(ctx, client, ref, standing)
		}
		// A status does not say which labels and taints it saw, nor name every node left out.
		labels, err := client.List(ctx, string(keys.NodeLabels), consul.Wait{})
		if err != nil {
			return Standing{}, err
		}
		taints, err := client.List(ctx, string(keys.Taints), consul.Wait{})
		if err != nil {
			return Standing{}, err
		}
		changed := max(labels.Index, state.Entry(keys.Lock(ref)).ModifyIndex)
		if taints.Len() > 0 { // an empty tree can have the index of the whole store
			changed = max(changed, taints.Index)
		}
		if namesPublished(state.Set(ref).Spec) {
			records, err := client.List(ctx, string(keys.Nodes), consul.Wait{})
			if err != nil {
				return Standing{}, err
			}
			changed = max(changed, records.Index)
		}
		if changed <= state.Entry(keys.Status(ref)).ModifyIndex && !leavesOut(standing.Status) {
			return standing, nil
		}
		return confirm(ctx, client, ref, standing)
	}
}

// namesPublished reports whether a spec selects or overrides on a label that nodes publish.
func namesPublished(spec *types.Spec) (named bool) {
	if spec == nil {
		return false
	}
	// With every key unknown, a selector asks about each of its own.
	note := func(key string) bool {
		named = named || nodeinfo.Publishable(key)
		return true
	}
	spec.Selector.Undecided(nil, note)
	for _, override := range spec.Overrides {
		override.When.Undecided(nil, note)
	}
	return named
}

// judge goes by the stored status alone.
func judge(state *fleet.State, ref types.SetRef) Standing {
	set, members := api.DescribeSet(state, ref), api.Members(state)
	holder, live := api.Holder(members, state.Entry(keys.Lock(ref)))
	switch {
	case !live && set.Served:
		return Standing{Summary: "its lock is held by something other than a live dsfarm farm, such as a P2 farm"}
	case len(members) == 0:
		return Standing{Summary: noFarm}
	case !live:
		return Standing{Summary: "no farm has taken it yet"}
	case !set.Observed || set.Status.Farm != holder.Name:
		return Standing{Summary: fmt.Sprintf("farm %s has yet to report on the current spec", holder.Name)}
	default:
		return Standing{Ready: set.Status.State == status.Converged, Summary: summarize(set.Status), Status: set.Status}
	}
}

func summarize(st *status.Status) string {
	if st.State == status.Invalid {
		return "invalid spec"
	}
	text := fmt.Sprintf("%s: %d/%d updated, %d available", st.State, st.Updated, st.Desired, st.Available)
	var others []string
	for _, reason := range slices.Sorted(maps.Keys(st.Reasons)) {
		if reason != status.Running && reason != status.NotSelected {
			others = append(others, fmt.Sprintf("%d %s", st.Reasons[reason], reason))
		}
	}
	if len(others) > 0 {
		text += " (" + strings.Join(others, ", ") + ")"
	}
	if st.Canary {
		text += ", in canary"
	}
	if turn := st.Turn(); turn != "" {
		text += "; " + turn
	}
	if st.State == status.Unreported {
		text += "; no node reports on its pods"
	}
	return text
}

func leavesOut(st *status.Status) bool {
	for reason := range st.Reasons {
		if reason != status.Running && reason != status.NotSelected {
			return true
		}
	}
	return false
}

// confirm plans the set afresh, to check a converged status and name the nodes left out.
func confirm(ctx context.Context, client *consul.Client, ref types.SetRef, standing Standing) (Standing, error) {
	scene, err := forecast.Read(ctx, client, view.Scope{Sets: []types.SetRef{ref}})
	if err != nil {
		return Standing{}, err
	}
	preview := scene.Preview(ref)
	fresh, stored := preview.Status, standing.Status
	if fresh.State != status.Converged || len(preview.Steps) > 0 || fresh.ObservedIndex != stored.ObservedIndex ||
		fresh.Desired != stored.Desired || fresh.Scheduled != stored.Scheduled {
		return Standing{Summary: fmt.Sprintf("farm %s has yet to report on a change to the nodes, or on a restart", stored.Farm)}, nil
	}
	for _, verdict := range preview.Verdicts() {
		// A controller that has all its replicas has no use for its other nodes.
		spare := ref.Kind == types.ReplicationController && !verdict.Owned
		if verdict.Reason != status.Running && verdict.Reason != status.NotSelected && !spare {
			standing.LeftOut = append(standing.LeftOut, verdict)
		}
	}
	return standing, nil
}

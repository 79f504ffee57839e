package admin

import (
	"context"
	"maps"
	"slices"

	"github.com/dsfarm/dsfarm/internal/base/words"
	"github.com/dsfarm/dsfarm/internal/fleet"
	"github.com/dsfarm/dsfarm/internal/plan/upkeep"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/view"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// Recover accepts a store that went back, and says what will become of each kept pod.
func (o Operator) Recover(ctx context.Context) (*Outcome, error) {
	return o.run(ctx, func() (*draft, error) {
		pods := view.Pods(func(keys.Tree, types.NodeName, types.PodID) bool { return true })
		state, err := view.Read(ctx, o.Client, pods.And(view.Specs()).And(view.Nodes()).And(view.Trees(keys.Approvals)))
		if err != nil {
			return nil, err
		}
		d, kept := newDraft(), upkeep.KeptPods(state)
		change := Change{Object: "recovery", Key: o.Client.Prefix().Full(keys.Recovery), Result: Updated}
		if len(kept) == 0 {
			d.add(change)
			d.notef("no live node differs from what Consul says, so there is nothing to recover from")
			return d, nil
		}
		change.Fields = []Field{{Name: "approval", To: new(fleet.Yes)}}
		d.add(change, approval(state.Entry(keys.Recovery), fleet.Yes)...)
		fates := map[string][]types.NodeName{}
		for _, k := range kept {
			fate := fateOf(state, k)
			fates[fate] = append(fates[fate], k.Node.Name)
		}
		for _, fate := range slices.Sorted(maps.Keys(fates)) {
			d.notef("%s, on %s: %s", fate, words.Count(len(fates[fate]), "node"), words.Some(fates[fate]))
		}
		return d, nil
	})
}

func fateOf(state *fleet.State, k upkeep.Kept) string {
	switch set := state.Set(k.Set); {
	case k.Set.ID == "" && k.Pod.Intent != nil:
		return "pod " + string(k.Pod.ID) + ", which no set owns, goes back to its intent at once"
	case k.Set.ID == "":
		return "pod " + string(k.Pod.ID) + " stops, since no set wants it"
	case state.Freeze(k.Set) != nil:
		return k.Set.String() + " keeps its pod as it is until it is unfrozen"
	case set != nil && !state.Active(set):
		return k.Set.String() + " is disabled or invalid, so its pod stays as it is"
	case set == nil || !k.Node.SelectedBy(set.Spec):
		return k.Set.String() + " removes its pod, subject to the guard"
	default:
		return k.Set.String() + " goes back from revision " + string(k.Pod.Reality.Revision) + " within its budget"
	}
}

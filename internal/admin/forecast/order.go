package forecast

import (
	"github.com/dsfarm/dsfarm/internal/fleet"
	"github.com/dsfarm/dsfarm/internal/plan"
	"github.com/dsfarm/dsfarm/internal/spec/order"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// Cycle returns the one that a set's pod is in among valid sets, or nil.
func Cycle(set *fleet.Set, sets []*fleet.Set) order.Chain {
	providers := fleet.Providers{}
	for _, other := range sets {
		id := other.Spec.Manifest.ID
		providers[id] = append(providers[id], fleet.Brief{Ref: other.Ref, Set: other})
	}
	id := set.Spec.Manifest.ID
	return order.Graph(providers.Requires).With(id, set.Blueprint.Requires()).Cycle(id)
}

// stop plays the agent of a pod that a step removes, if other pods' removals wait for that.
func (sim *simulation) stop(pod types.PodID, step plan.Step) []kv.Op {
	if step.Action != plan.Unschedule || len(sim.State.Node(step.Node).Requires(pod)) == 0 {
		return nil
	}
	return []kv.Op{{Verb: kv.Delete, Key: keys.Realities.Pod(step.Node, pod)}}
}

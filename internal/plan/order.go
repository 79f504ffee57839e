package plan

import (
	"fmt"
	"slices"
	"time"

	"github.com/dsfarm/dsfarm/internal/base/words"
	"github.com/dsfarm/dsfarm/internal/fleet"
	"github.com/dsfarm/dsfarm/internal/spec/order"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/internal/store/status"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// unroutedEvery is how often a set looks at a required pod that Route does not know of.
const unroutedEvery = 5 * time.Second

// requires returns the pods that any revision which the set may give out requires.
func (s *subject) requires() []types.PodID {
	return order.Union(s.own.Requires(), s.target.Requires(), s.good.Requires())
}

// awaitsRequired reports whether the node lacks nothing but a required pod that is on its way.
func (d *decision) awaitsRequired() bool { return d.gate != nil && d.gate.Opening }

// watchUnrouted asks for another plan if a node waits for a pod that only an earlier
// revision requires. Route goes by the spec.
func watchUnrouted(o *outcome, c *clock) {
	if slices.ContainsFunc(o.nodes, func(d *decision) bool {
		return d.gate != nil && d.gate.Reason == status.Requires && !slices.Contains(o.set.own.Requires(), d.gate.Awaits)
	}) {
		c.wakeAt(c.now.Add(unroutedEvery))
	}
}

// required reports whether the set's pod must stay until others have left the node.
func (d *decision) required() bool { return len(d.node.Dependents(d.pod.ID)) > 0 }

// outlasts reports whether a loss would stop a pod that others require.
func (d *decision) outlasts(s *subject) bool {
	return leavingAction(s, d) == Unschedule && d.required()
}

// staysForOthers reports whether nothing else stands before a pod's removal.
func (d *decision) staysForOthers(s *subject) bool {
	return d.removal == removalWaiting && graceOver(d) && !s.standsStill() && d.outlasts(s)
}

func requiredDetail(d *decision) string {
	return "the pod stays while it is required by " + words.Some(d.node.Dependents(d.pod.ID))
}

// requiredOps checks that the pods for which a new one has waited are still there.
func requiredOps(d *decision) (checks []kv.Op) {
	if m := d.grant.Manifest(); d.action == Schedule && !d.rewound {
		for _, id := range m.Requires {
			checks = append(checks, kv.Unchanged(keys.Intents.Pod(d.node.Name, id), d.node.Pod(id).IntentIndex))
		}
	}
	return checks
}

// CycleAdvice says what is wrong with some specs, and what to do.
func CycleAdvice(cycle order.Chain) string {
	return fmt.Sprintf("Pods require each other: %s. None can be the first on a node. Take one of them out of requires.", cycle)
}

// reportOrder says what the specs alone show to be wrong, and which pods stay for others.
func reportOrder(r *report, staying decisions, o *outcome) {
	s, providers := r.set, r.set.order.Providers
	if len(staying) > 0 {
		r.problem(status.Required, staying, firstDetail(o, staying)+". Remove those pods first, or take this one out of their requires.")
	}
	own := s.own.Requires()
	if cycle := order.Graph(providers.Requires).With(s.PodID, own).Cycle(s.PodID); cycle != nil {
		r.problem(status.RequiresCycle, nil, CycleAdvice(cycle))
	}
	if unknown := slices.DeleteFunc(own, func(id types.PodID) bool { return len(providers[id]) > 0 }); len(unknown) > 0 {
		r.problem(status.RequiresUnknown, nil, fmt.Sprintf(
			"The manifest requires %s, which no set provides. Apply a spec whose manifest has that id, or correct requires.", words.Some(unknown)))
	}
}

// routeOrder wakes the sets whose pod waits to come after a changed one, or to go after it.
func routeOrder(state *fleet.State, change fleet.PodChange, w Waker) {
	touchLacking(state.SetsRequiring(change.Pod), change.Node, w)
	if !change.Ordered {
		return
	}
	for _, pod := range change.Node.Pods {
		if owner, ok := pod.Owner(); ok {
			w.Touch(owner, change.Node.Name)
		}
	}
}

// wakeRequiring wakes the sets that require some pods, directly or through others.
func wakeRequiring(state *fleet.State, pods []types.PodID, w Waker) {
	for i := 0; i < len(pods); i++ {
		for _, set := range state.SetsRequiring(pods[i]) {
			w.Wake(set.Ref)
			if id := set.Spec.Manifest.ID; !slices.Contains(pods, id) {
				pods = append(slices.Clip(pods), id)
			}
		}
	}
}

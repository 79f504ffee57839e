package fit

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/dsfarm/dsfarm/internal/fleet"
	"github.com/dsfarm/dsfarm/internal/spec/blueprint"
	"github.com/dsfarm/dsfarm/internal/spec/order"
	"github.com/dsfarm/dsfarm/internal/store/nodeinfo"
	"github.com/dsfarm/dsfarm/internal/store/status"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// Clock tells whether time has passed. It may note that it was asked.
type Clock interface {
	Now() time.Time
	Elapsed(since time.Time, d time.Duration) bool
}

// Order is what it takes to judge the pods that a manifest requires.
type Order struct {
	Providers fleet.Providers
	Clock     Clock
	// Served takes every pod that passes its check to have done so for min_ready.
	Served bool
}

// lack is why a required pod is not available on a node. It is zero if it is.
type lack struct {
	why string
	// coming is set if time alone should end it.
	coming bool
}

// added returns what a new manifest requires, and an old one did not.
func added(old, m *blueprint.Manifest) []types.PodID {
	return slices.DeleteFunc(slices.Clone(m.Requires), func(id types.PodID) bool { return slices.Contains(old.Requires, id) })
}

// neighbours judges the pods that a node has, or is to get.
type neighbours struct {
	Order
	Node Node
}

// gate is closed unless each of some pods that a manifest requires is available.
func (o Order) gate(pod Pod, pods []types.PodID) *Gate {
	if len(pods) == 0 {
		return nil
	}
	p, id := neighbours{o, pod.Node}, pod.Manifest.ID
	graph := order.Graph(p.requires).With(id, pod.Manifest.Requires)
	if cycle := graph.With(id, pods).Cycle(id); cycle != nil {
		return &Gate{Reason: status.Requires, Detail: fmt.Sprintf("pods require each other: %s. Take one of them out of requires", cycle)}
	}
	var gate *Gate
	for _, required := range pods {
		if l := p.lackOf(required, graph); l.why != "" && (gate == nil || gate.Opening && !l.coming) {
			gate = &Gate{Reason: status.Requires, Detail: fmt.Sprintf("the pod requires %s, which %s", required, l.why), Awaits: required, Opening: l.coming}
		}
	}
	return gate
}

// requires is the order.Graph of the pods that the node has, or else is to get.
func (p neighbours) requires(id types.PodID) []types.PodID {
	if intent := p.Node.Pod(id).Intent; intent != nil {
		return intent.Requires
	}
	if set := p.provider(id).Set; set != nil {
		return set.Blueprint.Pick(p.Node.Labels).Requires
	}
	return nil
}

// provider returns a set that wants a pod on the node, an enabled one first, or the zero Brief.
func (p neighbours) provider(id types.PodID) (found fleet.Brief) {
	for _, b := range p.Providers[id] {
		if b.Invalid == nil && p.Node.SelectedBy(b.Set.Spec) && !found.Active() {
			found = b
		}
	}
	return found
}

func (p neighbours) lackOf(id types.PodID, graph order.Graph) lack {
	n, now := p.Node, p.Clock.Now()
	pod := n.Pod(id)
	health := n.Health(pod, now)
	minReady, stays := p.tenure(pod)
	switch {
	case n.Down:
		return lack{why: "cannot be available while the node is down"}
	case n.Suspension(id, now) != nil || health != nil && health.Suspended:
		return lack{why: "is suspended here"}
	case pod.Intent == nil:
		return p.absence(id, graph)
	case !stays:
		return lack{why: "is leaving the node"}
	case health != nil && health.Status != nodeinfo.Passing && health.Status != nodeinfo.Unknown:
		return lack{why: fmt.Sprintf("is %s here", health.Status)}
	case health == nil || health.Status != nodeinfo.Passing || pod.Reality == nil || pod.Reality.Revision != pod.Intent.Revision:
		return lack{why: "is still starting here", coming: true}
	case p.Served || health.Steady >= minReady || p.Clock.Elapsed(pod.ReportedAt(), minReady):
		return lack{}
	default:
		return lack{why: "passes its check, and must do so for its min_ready", coming: true}
	}
}

// tenure returns the min_ready of a pod's set, and whether the pod is to stay. One that
// has no owner is somebody's own, and so is taken as it comes.
func (p neighbours) tenure(pod *fleet.Pod) (minReady time.Duration, stays bool) {
	owner, owned := pod.Owner()
	if !owned {
		return 0, true
	}
	set := p.provider(pod.ID).Set
	for _, b := range p.Providers[pod.ID] {
		switch {
		case b.Ref != owner:
		case b.Invalid != nil:
			return 0, true
		case b.Set.Spec.Disabled || p.Node.SelectedBy(b.Set.Spec) || p.Node.Selection(b.Set.Spec).Awaits != "":
			set = b.Set
		}
	}
	if set == nil {
		return 0, false
	}
	return set.Spec.Rollout.MinReady, true
}

// absence says why the node has no intent for a pod.
func (p neighbours) absence(id types.PodID, graph order.Graph) lack {
	n, sets, b := p.Node, p.Providers[id], p.provider(id)
	switch {
	case len(sets) == 0:
		return lack{why: "no set provides. Apply a spec whose manifest has that id, or correct requires"}
	case b.Set == nil && sets[0].Invalid != nil:
		return lack{why: fmt.Sprintf("is not here, as the spec of %s is invalid", sets[0].Ref)}
	case b.Set == nil && n.Selection(sets[0].Set.Spec).Awaits != "":
		return lack{why: fmt.Sprintf("is not here, as the node has yet to say whether it has a label that %s selects by", sets[0].Ref)}
	case b.Set == nil:
		return lack{why: fmt.Sprintf("is not here, as %s does not select the node", sets[0].Ref)}
	case !b.Active() || b.Freeze != nil:
		return lack{why: fmt.Sprintf("is not here, as %s is disabled or frozen", b.Ref)}
	case b.Set.Controller != nil && b.Pods >= b.Set.Controller.Replicas:
		return lack{why: fmt.Sprintf("is not here, as %s has its replicas elsewhere", b.Ref)}
	}
	required := Pod{Node: n}
	required.Manifest, required.Missing = b.Set.Blueprint.Pick(n.Labels).For(blueprint.Node{Labels: n.Labels, Arch: n.Arch()})
	gate := required.closed(b.Set.Spec.Tolerations)
	if graph.Cycle(id) != nil {
		gate = cmp.Or(gate, &Gate{Reason: status.Requires})
	}
	if gate != nil {
		return lack{why: fmt.Sprintf("the gate %s holds back here", gate.Reason)}
	}
	return lack{why: fmt.Sprintf("%s has yet to put here", b.Ref), coming: p.allComing(id, graph)}
}

// allComing reports whether a pod that is on its way has a node for all that it requires.
func (p neighbours) allComing(id types.PodID, graph order.Graph) bool {
	return !slices.ContainsFunc(graph(id), func(next types.PodID) bool { return p.Node.Pod(next).Intent == nil && !p.provider(next).Active() })
}

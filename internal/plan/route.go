package plan

import (
	"slices"

	"github.com/dsfarm/dsfarm/internal/fleet"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// Waker has sets planned again. It ignores a set that it does not serve.
type Waker interface {
	// Touch asks for a plan that looks at a node.
	Touch(types.SetRef, types.NodeName)
	// TouchRelabelled is Touch for a set whose Planner Minds the change.
	TouchRelabelled(types.SetRef, fleet.NodeChange)
	// Wake asks for a plan now, and WakeSoon for one within a second or so.
	Wake(types.SetRef)
	WakeSoon(types.SetRef)
	WakeAllSoon()
	// WakeCrowded is WakeSoon for the sets whose Planner is Crowded.
	WakeCrowded()
}

// Route wakes the sets whose plan a change could alter, and no others.
func Route(state *fleet.State, changes fleet.Changes, w Waker) {
	routeNodes(state, changes.Nodes, w)
	for _, change := range changes.Pods {
		routePod(state, change, w)
	}
	if slices.ContainsFunc(changes.Pods, func(change fleet.PodChange) bool { return change.Claims }) {
		w.WakeCrowded() // one may want room for an older revision than its spec's
	}
	for _, change := range changes.Sets {
		routeSet(state, change.Ref, change.Old, w)
	}
	for _, ref := range changes.Owners {
		routeSet(state, ref, nil, w)
	}
	for _, alert := range changes.Alerts {
		for _, ref := range alert.Sets {
			w.WakeSoon(ref)
		}
	}
	for _, key := range changes.Keys {
		if ref, ok := keys.ParseSet(keys.Approvals.Rest(key)); ok {
			w.Wake(ref)
		} else if ref, ok := keys.ParseSet(keys.Freezes.Rest(key)); ok {
			routeSet(state, ref, nil, w)
		} else if ref, ok := keys.ParseSet(keys.Restarts.Rest(key)); ok {
			w.Wake(ref)
		} else if key == keys.Recovery || key == keys.Forgotten {
			w.WakeAllSoon()
		}
	}
}

func routeNodes(state *fleet.State, changes []fleet.NodeChange, w Waker) {
	if len(changes) == 0 {
		return
	}
	census := false
	for _, change := range changes {
		census = census || change.Census
		if change.Relabelled && !change.Census {
			continue
		}
		for _, pod := range change.Node.Pods {
			if owner, ok := pod.Owner(); ok {
				w.Touch(owner, change.Node.Name)
			}
		}
	}
	if census {
		w.WakeAllSoon() // each set's count of nodes that it does not select has changed
	}
	for set := range state.EachSet() {
		if set.Spec == nil {
			continue
		}
		for _, change := range changes {
			node := change.Node
			switch is := node.Selection(set.Spec); {
			case !change.Relabelled && is.Selected:
				w.Touch(set.Ref, node.Name)
			case change.Relabelled && is != change.Was.Selection(node.Name, set.Spec):
				// Who selects a node matters to every set that has the same pod id.
				w.Touch(set.Ref, node.Name)
				routePod(state, fleet.PodChange{Node: node, Pod: set.Spec.Manifest.ID}, w)
			case is.Selected || change.Relabelled && is.FromNode && node.Pod(set.Spec.Manifest.ID).OwnedBy(set.Ref):
				w.TouchRelabelled(set.Ref, change)
			}
		}
	}
}

func routePod(state *fleet.State, change fleet.PodChange, w Waker) {
	node := change.Node
	owner, _ := node.Pod(change.Pod).Owner()
	w.Touch(owner, node.Name)
	if change.Was != owner {
		w.Touch(change.Was, node.Name)
	}
	for _, set := range state.SetsWithPod(change.Pod) {
		if set.Ref != owner && node.SelectedBy(set.Spec) {
			w.Touch(set.Ref, node.Name)
		}
	}
	if change.Was != owner && (change.Was.Kind == types.ReplicationController || owner.Kind == types.ReplicationController) {
		// Other sets may be waiting to see whether the controller takes a node.
		for _, set := range state.SetsWithPod(change.Pod) {
			w.WakeSoon(set.Ref)
		}
		for other := range state.OwnersOf(change.Pod) {
			w.WakeSoon(other)
		}
	}
	routeOrder(state, change, w)
	if change.Claims {
		touchLacking(state.SetsWithClaims(), node, w)
	}
}

// touchLacking leaves out the sets whose pod is in place, which do not care what else the node has.
func touchLacking(sets []*fleet.Set, node *fleet.Node, w Waker) {
	for _, set := range sets {
		intent := node.Pod(set.Spec.Manifest.ID).Intent
		if (intent == nil || intent.Base() != set.Blueprint.Pick(node.Labels).Revision) && node.SelectedBy(set.Spec) {
			w.Touch(set.Ref, node.Name)
		}
	}
}

// routeSet wakes a set, and every set that has or had a pod id in common with it.
func routeSet(state *fleet.State, ref types.SetRef, old *fleet.Set, w Waker) {
	w.Wake(ref)
	pods := state.OwnedPodIDs(ref)
	for _, set := range []*fleet.Set{old, state.Set(ref)} {
		if set != nil && set.Spec != nil {
			pods = append(pods, set.Spec.Manifest.ID)
		}
	}
	for _, set := range state.SetsWithClaims() {
		if set.Controller != nil {
			w.WakeSoon(set.Ref) // it may be leaving room for this set's pod
		}
	}
	wakeRequiring(state, pods, w)
	for _, pod := range pods {
		for _, peer := range state.SetsWithPod(pod) {
			w.Wake(peer.Ref)
		}
		for owner := range state.OwnersOf(pod) {
			w.Wake(owner) // a deleted set may be waiting to pass its pods on
		}
	}
}

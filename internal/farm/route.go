package farm

import (
	"strings"

	"github.com/dsfarm/dsfarm/internal/fleet"
	"github.com/dsfarm/dsfarm/internal/keys"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// route wakes whoever a change concerns, and nobody else.
func (t *term) route(state *fleet.State, changes fleet.Changes) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.routeNodes(state, changes.Nodes)
	for _, change := range changes.Pods {
		t.routePod(state, change)
	}
	for _, change := range changes.Sets {
		t.routeSet(state, change.Ref, change.Old)
	}
	for _, ref := range changes.Owners {
		t.routeSet(state, ref, nil)
	}
	for _, alert := range changes.Alerts {
		for _, ref := range alert.Sets {
			t.children[ref].nudge()
		}
		t.leaderBell.Ring()
		t.courier.Wake()
	}
	for _, key := range changes.Records {
		t.routeRecord(key)
	}
}

func (t *term) routeNodes(state *fleet.State, changes []fleet.NodeChange) {
	if len(changes) == 0 {
		return
	}
	census := false
	for _, change := range changes {
		if change.Liveness {
			t.silenceBell.Ring()
		}
		if census = census || change.Census; change.Relabelled && !change.Census {
			continue
		}
		for _, pod := range change.Node.Pods {
			if owner, ok := pod.Owner(); ok {
				t.children[owner].touch(change.Node.Name)
			}
		}
	}
	if census {
		t.leaderBell.Ring()
		for _, c := range t.children {
			c.nudge() // its count of nodes that are not selected has changed
		}
	}
	for set := range state.EachSet() {
		if set.Spec == nil {
			continue
		}
		for _, change := range changes {
			node := change.Node
			switch selected := node.SelectedBy(set.Spec); {
			case !change.Relabelled && selected:
				t.children[set.Ref].touch(node.Name)
			case change.Relabelled && selected != (change.Was != nil && set.Spec.Selects(node.Name, change.Was)):
				// Who selects a node matters to every set that has the same pod id.
				t.children[set.Ref].touch(node.Name)
				t.routePod(state, fleet.PodChange{Node: node, Pod: set.Spec.Manifest.ID})
			}
		}
	}
}

func (t *term) routePod(state *fleet.State, change fleet.PodChange) {
	node := change.Node
	owner, _ := node.Pod(change.Pod).Owner()
	t.children[owner].touch(node.Name)
	if change.Was != owner {
		t.children[change.Was].touch(node.Name)
	}
	for _, set := range state.SetsWithPod(change.Pod) {
		if set.Ref != owner && node.SelectedBy(set.Spec) {
			t.children[set.Ref].touch(node.Name)
		}
	}
	if change.Was != owner && (change.Was.Kind == types.ReplicationController || owner.Kind == types.ReplicationController) {
		// Other sets may be waiting to see whether the controller takes a node.
		for _, set := range state.SetsWithPod(change.Pod) {
			t.children[set.Ref].nudge()
		}
		for other := range state.OwnersOf(change.Pod) {
			t.children[other].nudge()
		}
	}
	if !change.Claims {
		return
	}
	for _, set := range state.SetsWithClaims() {
		// A set whose pod is in place does not care how full the node is.
		intent := node.Pod(set.Spec.Manifest.ID).Intent
		if (intent == nil || intent.Revision != set.Spec.Manifest.Revision) && node.SelectedBy(set.Spec) {
			t.children[set.Ref].touch(node.Name)
		}
	}
}

// routeSet wakes a set, and every set that has or had a pod id in common with it.
func (t *term) routeSet(state *fleet.State, ref types.SetRef, old *fleet.Set) {
	t.reassign(ref)
	t.children[ref].poke()
	pods := state.OwnedPodIDs(ref)
	for _, set := range []*fleet.Set{old, state.Set(ref)} {
		if set != nil && set.Spec != nil {
			pods = append(pods, set.Spec.Manifest.ID)
		}
	}
	for _, set := range state.SetsWithClaims() {
		if set.Controller != nil {
			t.children[set.Ref].nudge() // it may be leaving room for this set's pod
		}
	}
	for _, pod := range pods {
		for _, peer := range state.SetsWithPod(pod) {
			t.children[peer.Ref].poke()
		}
		for owner := range state.OwnersOf(pod) {
			t.children[owner].poke() // a deleted set may be waiting to pass its pods on
		}
	}
}

func (t *term) routeRecord(key string) {
	if path, isLock := strings.CutPrefix(key, "lock/"); isLock {
		if ref, ok := keys.ParseSet(path); ok {
			t.reassign(ref)
			t.children[ref].poke()
		}
	} else if ref, ok := keys.ParseSet(keys.Approvals.Rest(key)); ok {
		t.children[ref].poke()
	} else if ref, ok := keys.ParseSet(keys.Statuses.Rest(key)); ok {
		t.children[ref].nudge()
	} else {
		t.assignBell.Ring()
		t.leaderBell.Ring()
	}
}

package reference

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/dsfarm/dsfarm/internal/base/words"
	"github.com/dsfarm/dsfarm/internal/store/alertbook"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/status"
	"github.com/dsfarm/dsfarm/pkg/labels"
	"github.com/dsfarm/dsfarm/pkg/rc"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// podIDLabel is a label that P2 puts on every replica.
const podIDLabel = "pod_id"

// notNeeded is why an eligible node has no replica.
const notNeeded = "the node is eligible, but the set has enough replicas"

// shortageSettle is how long a controller must be short to page, so that nodes
// which are labelled a moment after the spec is written wake nobody.
const shortageSettle = 5 * time.Second

// misplacement says why a replica should not be where it is, or nothing.
func (r *round) misplacement(s *spot) string {
	switch {
	case r.controller == nil || !s.owned || s.frozen:
		return ""
	case !s.selected && r.mode == active && r.lasted(s.mismatchSince, max(r.spec.RemovalGrace, removalSettle)):
		return "the node is no longer selected"
	case s.node.Tainted(keys.Draining) && !slices.Contains(r.spec.Tolerations, keys.Draining):
		return "the node is draining"
	case s.down && r.lasted(s.downSince, r.controller.ReplaceAfter):
		return "the node has been down for replace_after"
	default:
		return ""
	}
}

// unbalanced reports whether a controller has a choice to make, for which it
// needs the quiet rows too.
func (r *round) unbalanced() bool {
	return r.controller != nil && r.mode == active &&
		(r.state.OwnedCount(r.ref) != r.controller.Replicas || slices.ContainsFunc(r.spots, func(s *spot) bool { return s.misplaced != "" }))
}

// chooseReplicas is choose for a replication controller.
func (r *round) chooseReplicas() (gain []*spot, lose []leaver) {
	r.noteScale()
	unbalanced := r.unbalanced()
	in := rc.Input{Desired: r.controller.Replicas, Static: r.controller.Static, Lowered: r.memory.Scale.Lowered}
	var inPlace, empty []types.NodeName
	for _, s := range r.spots {
		switch {
		case s.owned:
			in.Replicas = append(in.Replicas, rc.Replica{
				Node: s.node.Name, Misplaced: s.misplaced != "", Pinned: s.frozen,
				Healthy: s.serving || r.unreported, Available: s.available || r.unreported,
			})
		case s.frozen || !r.obtainable(s):
		case s.occupied() && !s.node.Tainted(keys.Draining):
			s.say(status.NotSelected, notNeeded)
			inPlace = append(inPlace, s.node.Name)
		case r.admits(s, r.forNewPod()) && (!unbalanced || r.leavesRoomForDaemons(s)):
			s.say(status.NotSelected, notNeeded)
			empty = append(empty, s.node.Name)
		}
	}
	overdue := r.where(func(s *spot) bool { return s.owned && s.down && r.age(s.downSince) >= r.controller.ReplaceAfter })
	r.memory.Scale.Overdue = nodeNames(overdue[:min(len(overdue), maxRemembered)])
	if !unbalanced {
		return nil, nil
	}
	// A pod that is there already is preferred, so that no further copy starts.
	in.Candidates = append(inPlace, empty...)
	decision := rc.Plan(in)
	for _, s := range r.named(decision.ScaleDown) {
		lose = append(lose, leaver{spot: s, why: "replicas_desired was lowered", cost: costsScaleDown, due: true})
	}
	for _, s := range r.named(decision.Replaced) {
		l := leaver{spot: s, why: "the set has more replicas than it needs", cost: r.costOfRemoving(s), due: true}
		if s.misplaced != "" {
			l.why = s.misplaced + ", and another replica has taken over"
		}
		lose = append(lose, l)
	}
	r.unplaced = decision.Unplaced
	return r.named(decision.Add), lose
}

// noteScale keeps count of the removals that an operator asked for by lowering
// replicas_desired. Only those are exempt from the removal guard.
func (r *round) noteScale() {
	scale, desired := &r.memory.Scale, r.controller.Replicas
	scale.Lowered = min(scale.Lowered+max(0, scale.Replicas-desired), max(0, r.state.OwnedCount(r.ref)-desired))
	scale.Replicas = desired
	scale.Labels = slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(slices.Clone(scale.Labels), maps.Keys(r.controller.PodLabels)))))
}

// leavesRoomForDaemons reports whether a replica fits beside the daemon pods that
// the node is about to get. A daemon can run nowhere else, so it goes first.
func (r *round) leavesRoomForDaemons(s *spot) bool {
	want := r.forNewPod().Claims
	if want.IsZero() {
		return true
	}
	claimed := r.ledgerOf(s)
	for _, set := range r.state.SetsWithClaims() {
		m := &set.Spec.Manifest
		if _, counted := claimed[m.ID]; counted || set.Controller != nil || m.ID == r.pod {
			continue
		}
		if r.state.Active(set) && s.node.SelectedBy(set.Spec) && !r.nodeGate(s, set.Spec).closed() && !claimed.fit(s.node, m.Claims).closed() {
			claimed[m.ID] = m.Claims
		}
	}
	g := claimed.fit(s.node, want)
	if g.closed() {
		s.say(g.reason, "daemon pods go first: "+g.detail)
	}
	return !g.closed()
}

// dropReplicaLabels removes from a pod's labels those that a controller puts there.
func (r *round) dropReplicaLabels(set labels.Set) {
	delete(set, podIDLabel)
	for _, key := range r.memory.Scale.Labels {
		delete(set, key)
	}
}

// relabel brings the pod_labels of each replica up to date.
func (r *round) relabel() {
	for _, s := range r.spots {
		if r.controller != nil && s.kept() && !s.stepped && !maps.Equal(s.pod.Labels.Set, r.ownedLabels(s)) {
			r.step(s, Step{Action: Relabel, Why: "the pod's labels differ from pod_labels"}, nil)
		}
	}
}

// reportReplicas alerts on a controller that is short, or cannot move a replica.
func (r *round) reportReplicas() {
	stuck := r.where(func(s *spot) bool { return s.misplaced != "" && !s.leaving })
	short := r.unplaced
	if !r.controller.Static {
		// A misplaced replica that still runs stands in for its successor.
		short -= len(slices.DeleteFunc(slices.Clone(stuck), func(s *spot) bool { return s.down }))
	}
	r.time(&r.shortSince, short > 0)
	switch {
	case short > 0 && !r.previewing && !r.lasted(r.shortSince, shortageSettle):
		r.keep(alertbook.NotEnoughNodes)
	case short > 0:
		r.raise(alertbook.NotEnoughNodes, nil,
			fmt.Sprintf("%s has nodes for only %d of %s", r.ref, r.controller.Replicas-short, words.Count(r.controller.Replicas, "replica")),
			fmt.Sprintf("The set selects %s, and is short of %s. Label more nodes, clear what holds back the selected ones, or lower replicas_desired. "+
				"To see why each node is left out, run: consul kv get %s", Selection(r.spec), words.Count(short, "node"), r.prefix.Arg(keys.Status(r.ref))))
	case r.unplaced > 0 && !r.controller.Static && len(stuck) > 0:
		r.strand(stuck, "No other node can take a replica. Label one, or clear what holds it back.")
	}
	if r.controller.Static && len(stuck) > 0 {
		r.strand(stuck, "With static_strategy a replica never moves. Mend the node, or set allocation_strategy: dynamic_strategy.")
	}
	// A new farm waits out removal_grace again, and meanwhile cannot tell.
	inGrace := slices.ContainsFunc(r.spots, func(s *spot) bool { return s.kept() && !s.selected && s.misplaced == "" })
	if inGrace && len(stuck) == 0 {
		r.keep(alertbook.ReplicaStranded)
	}
}

func (r *round) strand(stuck []*spot, advice string) {
	r.raise(alertbook.ReplicaStranded, stuck, fmt.Sprintf("%s cannot move its replica off %s", r.ref, listNodes(stuck)),
		fmt.Sprintf("%s: %s. %s", stuck[0].node.Name, stuck[0].misplaced, advice))
}

package reference

import (
	"fmt"

	"github.com/dsfarm/dsfarm/internal/fleet"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/status"
	"github.com/dsfarm/dsfarm/pkg/ds"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// findRivals returns the other enabled sets that have this set's pod id.
func (r *round) findRivals() []*fleet.Set {
	if r.mode != active && r.mode != deleted {
		return nil
	}
	var rivals []*fleet.Set
	for _, set := range r.state.SetsWithPod(r.pod) {
		if set.Ref != r.ref && r.state.Active(set) {
			rivals = append(rivals, set)
		}
	}
	return rivals
}

// mismatched reports whether the pod's owner has stopped wanting it. An owner
// that is disabled or invalid keeps its pods.
func (r *round) mismatched(s *spot) bool {
	owner, ok := s.pod.Owner()
	if !ok || s.frozen {
		return false
	}
	set := r.state.Set(owner)
	return set == nil || r.state.Active(set) && !s.node.SelectedBy(set.Spec)
}

// choose returns the nodes that should gain a pod and those that should lose one.
func (r *round) choose() (gain []*spot, lose []leaver) {
	selected, owned := types.NodeSet{}, types.NodeSet{}
	for _, s := range r.spots {
		switch {
		case s.frozen || s.owned && s.selected:
		case s.selected:
			selected.Add(s.node.Name)
		case s.owned:
			owned.Add(s.node.Name)
		}
	}
	diff := ds.Plan(selected, owned)
	for _, s := range r.named(diff.Schedule) {
		if r.obtainable(s) {
			gain = append(gain, s)
		}
	}
	for _, s := range r.named(diff.Unschedule) {
		if s.leaving = true; !r.bequeathed(s) {
			lose = append(lose, r.mismatchedLeaver(s))
		}
	}
	return gain, lose
}

// contends reports whether this set and another page when they share a node.
// Two replication controllers only skip each other's nodes.
func (r *round) contends(other types.SetRef) bool {
	return r.ref.Kind == types.DaemonSet || other.Kind == types.DaemonSet
}

// hungry reports whether a set would take one more node that it selects.
func (r *round) hungry(set *fleet.Set) bool {
	return set.Controller == nil || r.state.OwnedCount(set.Ref) < set.Controller.Replicas
}

// obtainable reports whether the set may have a selected node where it has no
// pod. If not, the spot says why.
func (r *round) obtainable(s *spot) bool {
	owner, taken := s.pod.Owner()
	giver := r.state.Set(owner)
	if giver != nil && !r.contends(owner) {
		s.say(status.NotSelected, fmt.Sprintf("%s has its own pod %s here", owner, r.pod))
		return false
	}
	if taken && s.mismatchSince.IsZero() {
		s.say(status.Contended, r.ownerKeeps(owner))
		return false
	}
	for _, rival := range s.rivals {
		if rival.OlderThan(r.set) && r.contends(rival.Ref) && r.hungry(rival) {
			s.say(status.Contended, fmt.Sprintf("%s also selects this node, and is older", rival.Ref))
			return false
		}
	}
	if giver != nil && !r.lasted(s.mismatchSince, giver.Spec.RemovalGrace) {
		s.say(status.Waiting, fmt.Sprintf("the pod passes from %s when that set's removal_grace ends", owner))
		return false
	}
	return true
}

func (r *round) ownerKeeps(owner types.SetRef) string {
	switch set := r.state.Set(owner); {
	case r.state.Active(set):
		return fmt.Sprintf("%s owns pod %s here and also selects this node", owner, r.pod)
	case r.state.Invalid(set) != nil:
		return fmt.Sprintf("%s owns pod %s here, and keeps it while its spec is invalid", owner, r.pod)
	default:
		return fmt.Sprintf("%s owns pod %s here, and keeps it while it is disabled", owner, r.pod)
	}
}

// bequeathed reports whether another set will take over a pod that this one no
// longer wants. The pod must then stay, so that it never stops.
func (r *round) bequeathed(s *spot) bool {
	for _, rival := range s.rivals {
		if r.hungry(rival) && (rival.Controller == nil || !s.node.Tainted(keys.Draining)) {
			s.say(status.Removing, fmt.Sprintf("the pod passes to %s in place", rival.Ref))
			return true
		}
	}
	return false
}

// acquire gives the set a pod on each node: the one that is there, if any.
func (r *round) acquire(gain []*spot) {
	for _, s := range gain {
		owner, taken := s.pod.Owner()
		switch {
		case taken:
			r.step(s, Step{Action: TakeOver, Why: fmt.Sprintf("%s no longer wants the pod", owner)}, nil)
		case s.pod.Intent != nil:
			r.step(s, Step{Action: Adopt, Why: "the pod was there with no owner"}, nil)
		default:
			r.install(s)
		}
	}
}

func (r *round) install(s *spot) {
	manifest, limit := r.forNewPod(), r.spec.Rollout.MaxStarting
	switch {
	case !r.admits(s, manifest):
	case limit > 0 && r.census.starting >= limit:
		s.say(status.Waiting, "waiting its turn: as many pods are starting as max_starting allows")
	case !r.takeCanarySlot(manifest):
		s.say(status.Waiting, awaitsCanary)
	default:
		r.census.starting++
		r.step(s, Step{Action: Schedule, Why: "the node is selected"}, manifest)
	}
}

// repair puts back the intents that something else deleted or edited.
func (r *round) repair() {
	for _, s := range r.spots {
		if !s.kept() {
			continue
		}
		why := "the intent was deleted"
		if s.pod.Intent != nil {
			if why = "the intent was edited"; !r.edited(s) {
				continue
			}
		}
		var manifest *types.Manifest
		if s.pod.Reality != nil {
			manifest = r.manifest(s.pod.Reality.Revision)
		}
		if manifest == nil {
			if manifest = r.forNewPod(); !s.charged && !r.takeCanarySlot(manifest) {
				s.say(status.Waiting, why+"; "+awaitsCanary)
				continue
			}
		}
		r.step(s, Step{Action: Repair, Why: why}, manifest)
	}
}

// edited tells an intent that someone changed from one that is merely old. The
// first is put back at once, and the second must wait for the rollout. A farm
// writes only revisions that are in the history, so an unknown one is an edit
// unless it predates the history or came with the pod when the set took it.
func (r *round) edited(s *spot) bool {
	if s.pod.Intent == fleet.Unreadable {
		return true
	}
	return !r.memory.Knows(s.revision()) && s.pod.IntentIndex > max(s.pod.LabelsIndex, r.memory.KnownSince)
}

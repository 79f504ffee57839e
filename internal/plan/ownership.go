package plan

import (
	"fmt"

	"github.com/dsfarm/dsfarm/internal/fleet"
	"github.com/dsfarm/dsfarm/internal/status"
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
		case s.frozen || s.kept():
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
		if !r.bequeathed(s) {
			lose = append(lose, r.mismatchedLeaver(s))
		}
	}
	return gain, lose
}

// obtainable reports whether the set may have a selected node where it has no
// pod. If not, the spot says why.
func (r *round) obtainable(s *spot) bool {
	owner, taken := s.pod.Owner()
	if taken && s.mismatchSince.IsZero() {
		s.say(status.Contended, r.ownerKeeps(owner))
		return false
	}
	for _, rival := range s.rivals {
		if rival.OlderThan(r.set) {
			s.say(status.Contended, fmt.Sprintf("%s also selects this node, and is older", rival.Ref))
			return false
		}
	}
	if !taken {
		return true
	}
	if giver := r.state.Set(owner); giver != nil && !r.elapsed(s.mismatchSince, giver.Spec.RemovalGrace) {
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
	if len(s.rivals) == 0 {
		return false
	}
	s.say(status.Removing, fmt.Sprintf("the pod passes to %s in place", s.rivals[0].Ref))
	return true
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
		case r.admits(s, r.forNewPod()):
			r.step(s, Step{Action: Schedule, Why: "the node is selected"}, r.forNewPod())
		}
	}
}

// forNewPod returns the manifest that a new pod gets.
func (r *round) forNewPod() *types.Manifest { return r.target }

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
		manifest := r.forNewPod()
		if s.pod.Reality != nil {
			if running := r.manifest(s.pod.Reality.Revision); running != nil {
				manifest = running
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
	return !r.memory.Knows(s.revision()) && s.pod.IntentIndex > max(s.pod.LabelsIndex, r.memory.History[0].Index)
}

// rollOut brings every pod to the target revision.
func (r *round) rollOut() {
	for _, s := range r.spots {
		if s.kept() && !s.stepped && s.revision() != r.target.Revision {
			r.step(s, Step{Action: Update, Why: "the manifest changed"}, r.target)
		}
	}
}

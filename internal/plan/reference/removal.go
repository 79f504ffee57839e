package reference

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/dsfarm/dsfarm/internal/base/words"
	"github.com/dsfarm/dsfarm/internal/fleet"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/status"
	"github.com/dsfarm/dsfarm/pkg/types"
)

const (
	// removalWindow is how long a removal, or a vanished spec, counts against
	// the next.
	removalWindow = 10 * time.Minute
	// percentFloor is the fewest pods that a max_removals percentage stands for.
	percentFloor = 10
	// retiredAfter is how long a node must be down for the deletion of its
	// labels to be a retirement, which the guard ignores.
	retiredAfter = 10 * time.Minute
	// removalSettle is the least that a pod waits, whatever removal_grace says,
	// so that a script's run of edits is judged as one change.
	removalSettle = 500 * time.Millisecond
)

// leaver is a pod that the set means to remove.
type leaver struct {
	*spot
	why  string
	cost cost
	// due is set once the pod's grace has passed.
	due bool
}

func (r *round) mismatchedLeaver(s *spot) leaver {
	l := leaver{spot: s, cost: r.costOfRemoving(s)}
	l.due = r.lasted(s.mismatchSince, max(r.spec.RemovalGrace, removalSettle))
	switch {
	case r.mode == deleted:
		l.why = "the set was deleted"
	case s.node.Exists():
		l.why = "the node is no longer selected"
	case l.cost == free:
		l.why = "the node is long down and its labels were deleted"
	default:
		l.why = "the node's labels were deleted"
	}
	return l
}

// costOfRemoving exempts a node that is being retired.
func (r *round) costOfRemoving(s *spot) cost {
	if r.mode != deleted && !s.node.Exists() && s.down && r.lasted(s.downSince, retiredAfter) {
		return free
	}
	return costsRemoval
}

// remove puts leavers through the guard, and removes those that it lets go.
func (r *round) remove(leavers []leaver) {
	pending, due := 0, false
	for i := range leavers {
		l := &leavers[i]
		l.leaving = true
		r.time(&l.dueSince, l.due)
		l.due = l.due && r.synced(l.dueSince)
		if r.state.NodeCount() == 0 {
			l.cost = costsRemoval
		}
		if l.cost == costsRemoval {
			pending, due = pending+1, due || l.due
		}
	}
	allowed := r.guard(pending, due)
	for _, l := range leavers {
		if l.cost == costsRemoval {
			if allowed == 0 {
				l.say(status.RemovalHeld, l.why+"; the removal guard holds the pod")
				continue
			}
			allowed--
		}
		switch {
		case l.due:
			r.step(l.spot, Step{Action: r.leavingAction(l.spot), Why: l.why, cost: l.cost}, nil)
		case l.dueSince.IsZero() && r.spec.RemovalGrace > 0:
			l.say(status.Removing, l.why+"; the pod goes when removal_grace ends")
		default:
			l.say(status.Removing, l.why)
		}
	}
}

// leavingAction leaves the pod running if a second owner label names another
// set, or if a daemon set wants the node that a replication controller gives up.
func (r *round) leavingAction(s *spot) Action {
	if _, shared := s.pod.Labels.Set[keys.ControllerLabel]; shared && r.ref.Kind == types.DaemonSet {
		return Release
	}
	if slices.ContainsFunc(s.rivals, func(rival *fleet.Set) bool { return rival.Controller == nil }) {
		return Release
	}
	return Unschedule
}

// guard returns how many of the pending removals may go. It judges when the
// first is due, and then counts those still in their grace too.
func (r *round) guard(pending int, due bool) (allowed int) {
	g := &r.memory.Guard
	if !r.surplusInDoubt(pending) {
		g.Approved = min(g.Approved, pending)
	}
	wasHeld := g.Hold != ""
	if r.mode == active && (pending == g.Approved && !r.surplusInDoubt(pending) || g.HeldAt != r.spec.MaxRemovals.String()) {
		g.Hold, g.HeldAt = "", ""
	}
	if g.Hold == "" && r.mode == active && (due || wasHeld) && pending > g.Approved {
		if g.Hold = r.excess(pending); g.Hold != "" {
			g.HeldAt = r.spec.MaxRemovals.String()
		}
	}
	if g.Hold == "" {
		return pending
	}
	if approval, ok := r.readApproval(); ok && approval.removals > 0 && pending > g.Approved {
		granted := min(approval.removals, pending-g.Approved)
		g.Approved += granted
		r.useApproval("approved", fmt.Sprintf("an operator approved %s", words.Count(granted, "held removal")))
		if g.Approved == pending {
			g.Hold, g.HeldAt = "", ""
		}
	}
	return g.Approved
}

// surplusInDoubt reports whether a controller has replicas to lose that are not
// pending only because their successors do not count as available just now.
func (r *round) surplusInDoubt(pending int) bool {
	return r.controller != nil && r.state.OwnedCount(r.ref)-r.memory.Scale.Lowered-pending > r.controller.Replicas
}

// excess says why the pending removals are too many, or nothing.
func (r *round) excess(pending int) string {
	if r.state.NodeCount() == 0 {
		return r.prefix.Full(string(keys.NodeLabels)) + " is empty"
	}
	recent := recentRemovals(&r.memory.Guard, r.now)
	limit := r.spec.MaxRemovals.Of(r.state.OwnedCount(r.ref) + recent)
	if r.spec.MaxRemovals.Percent && r.spec.MaxRemovals.Value > 0 {
		limit = max(limit, percentFloor)
	}
	if pending+recent <= limit {
		return ""
	}
	return fmt.Sprintf("max_removals (%s) allows %d in 10 minutes, and %d went in that time", r.spec.MaxRemovals, limit, recent)
}

// heldAdvice says how to end a hold, either way.
func (r *round) heldAdvice(held int) string {
	undo := "put the labels or the selector back"
	if r.mode == deleted {
		undo = fmt.Sprintf("put the spec back; if a farm saw it, its last valid text is in %s", r.prefix.Arg(keys.LastSpec(r.ref)))
	}
	return fmt.Sprintf("%s would be removed, but %s. If that is a mistake, %s. If it is meant, run: consul kv put %s %d",
		words.Count(held, "pod"), cmp.Or(r.memory.Guard.Hold, "the guard holds"), undo, r.prefix.Arg(keys.Approval(r.ref)), held)
}

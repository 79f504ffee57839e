package plan

import (
	"slices"
	"time"

	"github.com/dsfarm/dsfarm/internal/plan/guard"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/setstate"
	"github.com/dsfarm/dsfarm/pkg/ds"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// remove puts losses through the guard, and gives those that go their action. due
// says of each whether it has waited long enough.
func remove(s *subject, state setstate.State, losses decisions, due []bool, podsUp int, now time.Time) (setstate.Guard, guard.Ruling) {
	l := guard.Losses{Limit: s.spec.MaxRemovals, Pods: s.Pods, PodsUp: podsUp, NoNodes: s.NodeCount == 0, Approval: s.approval.removals, Prefix: s.prefix, Now: now}
	for i, d := range losses {
		d.cost = costOfLosing(s, d)
		if d.cost == costsRemoval {
			l.Pending, l.PendingUp, l.Due = l.Pending+1, l.PendingUp+one(!d.down), l.Due || due[i]
		}
	}
	l.InDoubt = s.controller != nil && s.Pods-state.Scale.Lowered-l.Pending > s.controller.Replicas
	g, ruling := guard.Judge(state.Guard, l)
	counted := 0
	for i, d := range losses {
		counted += one(d.cost == costsRemoval)
		switch {
		case d.cost == costsRemoval && counted > ruling.Allowed:
			d.removal = removalHeld
		case due[i] && !d.outlasts(s):
			d.removal, d.action = removalAllowed, leavingAction(s, d)
		default:
			d.removal = removalWaiting
		}
	}
	return g, ruling
}

// graceOver reports whether nothing but the guard stands before a loss. A replica
// is a loss only once it has had its grace.
func graceOver(d *decision) bool { return d.cause != unselected || d.tenure != ds.InGrace }

func costOfLosing(s *subject, d *decision) cost {
	switch {
	case s.NodeCount == 0:
		return costsRemoval
	case d.cause == scaledDown:
		return costsScaleDown
	case d.retired:
		return free
	default:
		return costsRemoval
	}
}

// leavingAction leaves the pod running if a second owner label names another
// set, or if a daemon set wants the node that a replication controller gives up.
func leavingAction(s *subject, d *decision) Action {
	if _, shared := d.pod.Labels.Set[keys.ControllerLabel]; shared && s.Ref.Kind == types.DaemonSet {
		return Release
	}
	if slices.ContainsFunc(d.rivals, func(rival ds.Rival) bool { return rival.Set.Kind == types.DaemonSet }) {
		return Release
	}
	return Unschedule
}

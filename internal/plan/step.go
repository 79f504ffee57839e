package plan

import (
	"time"

	"github.com/dsfarm/dsfarm/internal/plan/guard"
	"github.com/dsfarm/dsfarm/internal/plan/rollout"
	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/internal/store/setstate"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// Action is what a step does to a pod.
type Action string

// The actions. Each is also the type of the event that records it.
const (
	// Schedule writes intent and owner label.
	Schedule Action = "scheduled"
	// Adopt and TakeOver write only the owner label: of a pod that has no owner,
	// and of one whose owner no longer wants it.
	Adopt    Action = "adopted"
	TakeOver Action = "taken_over"
	// Repair puts back an intent that was deleted or edited.
	Repair Action = "repaired"
	// Update writes a new revision.
	Update Action = "updated"
	// SignAgain writes the revision that the intent has, with a new signature.
	SignAgain Action = "signed_again"
	// Relabel writes a replica's pod_labels.
	Relabel Action = "relabelled"
	// Unschedule deletes intent and owner label.
	Unschedule Action = "unscheduled"
	// Release deletes only the owner label, and leaves the pod to another set.
	Release Action = "released"
)

// Step is one change to one node.
type Step struct {
	Node   types.NodeName
	Action Action
	// Revision is the revision that the step writes, if any.
	Revision types.Revision
	Why      string

	// Ops carry the step out, provided that the keys that it read are unchanged.
	Ops []kv.Op
	// Absent is a key that a consistent read must find absent first, or empty.
	Absent string

	grant rollout.Grant
	cost  cost
	// down is set for a removal from a node that is down.
	down bool
}

// cost is what a removal counts against.
type cost uint8

const (
	free cost = iota
	costsRemoval
	costsScaleDown
)

// Spends reports whether the step draws on a budget. Such steps are committed
// one transaction at a time, each with the result of Spend.
func (s Step) Spends() bool { return s.cost != free || s.grant.Spends() }

// Spend returns the state to commit together with these steps.
func Spend(state setstate.State, steps []Step, now time.Time) setstate.State {
	var grants []rollout.Grant
	var costs [costsScaleDown + 1]int
	down := 0
	for _, step := range steps {
		costs[step.cost]++
		down += one(step.down && step.cost == costsRemoval)
		grants = append(grants, step.grant)
	}
	state.Spent++
	state.Rollout = rollout.Record(state.Rollout, grants, now)
	state.Guard = guard.Spend(state.Guard, costs[costsRemoval], down, now)
	state.Scale.Lowered = max(0, state.Scale.Lowered-costs[costsScaleDown])
	return state
}

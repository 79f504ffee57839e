// Package reference is the planner of the last release. Only tests use it, to
// show that the pipeline makes the same plans.
package reference

import (
	"time"

	"github.com/dsfarm/dsfarm/internal/fleet"
	"github.com/dsfarm/dsfarm/internal/store/alertbook"
	"github.com/dsfarm/dsfarm/internal/store/events"
	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/internal/store/setstate"
	"github.com/dsfarm/dsfarm/internal/store/status"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// Input is what a plan is made from.
type Input struct {
	State  *fleet.State
	Memory setstate.State
	// Manifests holds the manifests of the revisions in Memory.History.
	Manifests map[types.Revision]*types.Manifest
	Now       time.Time
	// SyncedAt is a time before which State has every change to labels, specs
	// and approvals. A bulk change can arrive in parts, and must be judged whole.
	SyncedAt time.Time

	// MaxWrites is how many steps get their operations. The rest are only listed.
	MaxWrites int
	// Resting are nodes whose steps get no operations, because they keep failing.
	Resting types.NodeSet
}

// Plan is one decision.
type Plan struct {
	// Memory must be stored before any step is taken, in one transaction with
	// Records. Events are what that transaction makes true.
	Memory  setstate.State
	Records []kv.Op
	Events  []events.Event

	// Spec is the version of the spec that the plan rests on, or an absent entry.
	Spec  kv.Entry
	Steps []Step
	// NeedsSync is set if a removal waits for a later Input.SyncedAt. Undecided
	// is set if the status and the conditions do too, and must not be used.
	NeedsSync, Undecided bool

	Status     status.Status
	Conditions []alertbook.Condition
	// Unsure are the sets whose alerts must be left as they are.
	Unsure []types.SetRef

	// Next is when time alone could change the plan, or zero.
	Next time.Time
	// Finished is set once a deleted set has no pod left.
	Finished bool
}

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

	cost cost
}

// Spends reports whether the step draws on a budget. Such steps are committed
// one transaction at a time, each with the result of Spend.
func (s Step) Spends() bool { return s.cost != free }

// Verdict is where one node stands with a set, and why.
type Verdict struct {
	Node   types.NodeName `json:"node"`
	Reason status.Reason  `json:"reason"`
	Detail string         `json:"detail"`
	// Owned is set if the set has a pod on the node. Revision is its intent's.
	Owned     bool           `json:"owned"`
	Revision  types.Revision `json:"revision,omitempty"`
	Available bool           `json:"available"`
}

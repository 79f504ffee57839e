// Package plan decides what a set should do next. It does no I/O and reads no
// clock, so a dry run is the real thing. A plan is made in stages, each in a file
// or a package of that name:
//
//	observe   the facts about each node, and one class for its pod
//	place     keep, gain, lose or hand over, as pkg/ds and pkg/rc decide
//	guard     how many of the losses may go
//	rollout   its phase, and which pods may change now
//	writes    the operations; an intent is written only with a rollout.Grant
//	describe  reasons, the status and alerts; it changes nothing
package plan

import (
	"time"

	"github.com/dsfarm/dsfarm/internal/fleet"
	"github.com/dsfarm/dsfarm/internal/spec/blueprint"
	"github.com/dsfarm/dsfarm/internal/store/alertbook"
	"github.com/dsfarm/dsfarm/internal/store/events"
	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/internal/store/setstate"
	"github.com/dsfarm/dsfarm/internal/store/status"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// Input is what a plan is made from.
type Input struct {
	Fleet  fleet.Reader
	Stored *setstate.Folder
	Now    time.Time
	// SyncedAt is a time before which Fleet has every change to labels, specs
	// and approvals. A bulk change can arrive in parts, and must be judged whole.
	SyncedAt time.Time
	// FreshLabels says that the labels in Fleet have just been read. A change that it
	// lacks could as well have come after this plan, so a new pod need not check for one.
	FreshLabels bool
	// Overlap compares the selectors of two sets, or reports false if that is yet
	// to be done. Without it, a plan says nothing new about overlaps.
	Overlap func(a, b *fleet.Set) (Overlap, bool)

	// MaxWrites is how many steps get their operations. The rest are only listed.
	MaxWrites int
	// Resting are nodes whose steps get no operations, because they keep failing.
	Resting types.NodeSet
}

// Plan is what one set is to do now.
type Plan struct {
	// State must be stored before any step is taken, in one transaction with
	// StateOps. Events are what that transaction makes true.
	State    setstate.State
	StateOps []kv.Op
	Events   []events.Event
	// Blueprint is that of the spec, if the set is active.
	Blueprint *blueprint.Blueprint

	// Spec is the version of the spec that the plan rests on, or an absent entry.
	Spec  kv.Entry
	Steps []Step
	// Frozen is set if the plan knows of an operator's freeze.
	Frozen bool
	// NeedsSync is set if a removal waits for a later Input.SyncedAt. Undecided
	// is set if the status and the conditions do too, and must not be used.
	NeedsSync, Undecided bool
	// NeedsRecords is set if that sync must take in the nodes' records, for the labels in them.
	NeedsRecords bool

	Status     status.Status
	Conditions []alertbook.Condition
	// Unsure are the sets whose alerts must be left as they are.
	Unsure []types.SetRef

	// Next is when time alone could change the plan, or zero.
	Next time.Time
	// Finished is set once a deleted set has no pod left.
	Finished bool
}

// Verdict is where one node stands with a set, and why.
type Verdict struct {
	Node   types.NodeName `json:"node"`
	Reason status.Reason  `json:"reason"`
	Detail string         `json:"detail"`
	// Owned is set if the set has a pod on the node. Revision is its intent's.
	Owned     bool           `json:"owned"`
	Revision  types.Revision `json:"revision,omitempty"`
	Available bool           `json:"available"`
	// Override is the number, from 1, of the override that matches the node.
	Override int `json:"override,omitempty"`
	// Awaits is the required pod for which the node waits.
	Awaits types.PodID `json:"awaits,omitempty"`
	// Current is set if the intent is what the node should run, and Good if it is of
	// the last good revision.
	Current bool `json:"-"`
	Good    bool `json:"-"`
}

// Package rollout is the one door through which a node comes to run something
// else. Advance moves a set's rollout from phase to phase, and Door.Admit says
// whether one pod may change now.
package rollout

import (
	"time"

	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/internal/store/setstate"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// Policy is what a set's spec asks of its rollout.
type Policy struct {
	types.Rollout
	Waves     *types.Waves
	MinHealth int
	Timeout   time.Duration

	// Target is the revision that is being rolled out.
	Target types.Revision
	// HasGood is set if the manifest of the last good revision is at hand.
	HasGood bool
	// Unreported is set while nothing says whether the set's pods work.
	Unreported bool
	// Unbounded is for a forecast, whose charges need not fit in a transaction.
	Unbounded bool
}

// InCanary reports whether the target is limited to the canary's nodes.
func (p Policy) InCanary(ro setstate.Rollout) bool {
	return p.Canary > 0 && !ro.Promoted && p.Target != ro.Good
}

// Withheld reports whether new pods get the last good revision, and not the target.
func (p Policy) Withheld(ro setstate.Rollout) bool {
	return p.HasGood && (p.InCanary(ro) || p.Paused || ro.Stalled)
}

// WithheldFrom is Withheld for one wave, whose turn may be yet to come.
func (p Policy) WithheldFrom(ro setstate.Rollout, wave Wave) bool {
	return p.Withheld(ro) || p.HasGood && p.Target != ro.Good && !p.reached(ro, wave)
}

// Class says how a pod is doing.
type Class uint8

// The classes. A pod has exactly one.
const (
	// Absent: the set has no pod on the node.
	Absent Class = iota
	// Available: it has served for min_ready.
	Available
	// Warming: it runs its intent and passes its check, but not for that long yet.
	Warming
	// Starting: it has yet to say whether it works.
	Starting
	// Broken: it fails its check, or has not served for min_ready.
	Broken
	// Down: its node has stopped reporting.
	Down
)

// Serving reports whether the pod is doing its job.
func (c Class) Serving() bool { return c == Available || c == Warming }

// Fate is what placement has decided for a pod.
type Fate uint8

// The fates.
const (
	Stays Fate = iota
	// Untouchable: the node's labels cannot be read, so the pod must stay as it is.
	Untouchable
	// Surplus: a replica that is to go from a node which is still selected.
	Surplus
	// Unselected: it is to go because its node is not selected.
	Unselected
)

// Pod is what a rollout knows of a set's pod on one node.
type Pod struct {
	Node  types.NodeName
	Class Class
	Wave  Wave
	Fate  Fate
	// Cordoned pods go last. The rollout neither waits for one nor stalls on one.
	// Candidate is set if the node may be the canary, and Up if it counts toward a percentage.
	Cordoned, Candidate, Up bool
	// Revision is the base of the intent, or of the one to put back if it is Damaged.
	// Current is set if that intent is what the node should run, and Installed if it has.
	Revision                    types.Revision
	Current, Installed, Damaged bool
	// Good is set if the last good revision has that base. Tries is set if the target
	// has brought it, and Spared if the target changes nothing for this node.
	Good, Tries, Spared bool
	// Suspended is set if an operator has had it stopped. Its class is then Down, but it
	// speaks neither for nor against a revision.
	Suspended bool
	// Empty is set once the node is known to run nothing of the pod.
	Empty bool
	// New is set until the pod has been available.
	New bool
	// Failed is set if its node is down, its check fails, or it has crashed since it was
	// last available. An operator's restart is none of those.
	Failed bool
	// TimedOut is set once it has been unavailable for the set's timeout.
	TimedOut bool
	DownFor  time.Duration
	// IntentIndex is for what the set's state does not record: see Upgrade and OnTrial.
	IntentIndex kv.Index
}

// Turn orders the pods that await an update: cordoned ones last, and otherwise those
// first whose update costs least.
func Turn(ro setstate.Rollout, pod Pod) int {
	order := [...]int{Broken: 1, Warming: 2, Starting: 3, Available: 4, Down: 5}
	if awaitsFix(ro, pod) {
		return one(pod.Cordoned) * len(order)
	}
	return one(pod.Cordoned)*len(order) + order[pod.Class]
}

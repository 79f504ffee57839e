package rollout

import (
	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/internal/store/setstate"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// Change is a kind of write to a pod's intent.
type Change uint8

// The changes.
const (
	// Install gives a node its first pod.
	Install Change = iota + 1
	// Reinstall gives a manifest to a pod that has lost its intent, and runs nothing.
	Reinstall
	// Restore puts back the intent of what a node runs.
	Restore
	// Update replaces what a node runs.
	Update
)

// Hold is why a pod may not change now.
type Hold uint8

// The holds.
const (
	NoHold Hold = iota
	HoldDown
	HoldPaused
	HoldStalled
	HoldCanary
	HoldWave
	HoldUnsettled
	HoldBudget
	HoldMinHealth
	HoldMaxStarting
)

// Grant lets one manifest be written to one node. Only a Door makes one.
type Grant struct {
	manifest *types.Manifest
	change   Change
	spends   bool
}

// Manifest returns what may be written. It is nil for the zero Grant.
func (g Grant) Manifest() *types.Manifest { return g.manifest }

// Spends reports whether the write must be committed with a change to the set's state.
func (g Grant) Spends() bool { return g.spends }

// Door admits the changes of one plan.
type Door struct {
	policy    Policy
	ro        setstate.Rollout
	tally     Tally
	highWater kv.Index
	// updated counts the updates let through, of pods that were not charged.
	updated int
}

// NewDoor returns a door that has admitted nothing yet.
func NewDoor(p Policy, ro setstate.Rollout, t Tally, highWater kv.Index) *Door {
	return &Door{policy: p, ro: ro, tally: t, highWater: highWater}
}

// Result returns the rollout and the tally, given all that has passed.
func (d *Door) Result() (setstate.Rollout, Tally) { return d.ro, d.tally }

// Admit says whether a pod may be given a manifest now. It changes nothing: a
// grant that is used must go to Pass before the next pod is admitted.
func (d *Door) Admit(pod Pod, change Change, want *types.Manifest) (Grant, Hold) {
	hold := NoHold
	switch {
	case change == Update:
		hold = d.holdUpdate(pod)
	case change == Install && d.policy.MaxStarting > 0 && d.tally.starting >= d.policy.MaxStarting:
		hold = HoldMaxStarting
	case d.needsCanarySlot(pod, change, want) && d.canaryFull():
		hold = HoldCanary
	}
	if hold != NoHold {
		return Grant{}, hold
	}
	return Grant{manifest: want, change: change, spends: change == Update && !d.policy.Unreported}, NoHold
}

func (d *Door) needsCanarySlot(pod Pod, change Change, want *types.Manifest) bool {
	return want.Revision == d.policy.Target && (change == Install || change == Reinstall && !Charged(d.policy, d.ro, pod))
}

func (d *Door) canaryFull() bool {
	return d.policy.InCanary(d.ro) && d.tally.canaries >= d.policy.Canary
}

func (d *Door) holdUpdate(pod Pod) Hold {
	t, available, fix := &d.tally, one(pod.Class == Available), awaitsFix(d.policy, d.ro, pod)
	switch {
	case pod.Class == Down && !fix:
		return HoldDown
	case d.policy.Paused:
		return HoldPaused
	case d.policy.Unreported || fix:
		return NoHold
	case d.ro.Stalled && len(t.Charged) > 0:
		return HoldStalled
	case d.canaryFull():
		return HoldCanary
	case pod.Wave > Main && len(t.Behind)+len(t.Charged) > 0:
		return HoldWave
	case pod.Class == Broken:
		return NoHold
	case pod.Class == Starting && len(t.Charged)+d.updated < t.Budget:
		return NoHold
	case pod.Class == Starting:
		return HoldUnsettled
	case t.usedThrough(pod.Wave)+available > t.Budget:
		return HoldBudget
	case t.Available-available < d.policy.MinHealth:
		return HoldMinHealth
	default:
		return NoHold
	}
}

// Pass counts a grant that is being used.
func (d *Door) Pass(pod Pod, g Grant) {
	t := &d.tally
	t.starting += one(g.change == Install)
	t.canaries += one(g.spends || d.needsCanarySlot(pod, g.change, g.manifest))
	if !g.spends {
		return
	}
	available := one(pod.Class == Available)
	d.updated += one(!Charged(d.policy, d.ro, pod))
	t.Available -= available
	t.used[pod.Wave] += available
	if pod.Wave == Main {
		d.ro = open(d.ro, d.highWater)
	}
}

package rollout

import (
	"cmp"
	"time"

	"github.com/dsfarm/dsfarm/internal/spec/blueprint"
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
	// SignAgain gives a pod the revision that it was granted, with a new signature. It
	// costs nothing: either that revision runs, or its charge is still held.
	SignAgain
)

// Want is what a change would write.
type Want struct {
	Manifest *blueprint.Manifest
	// Target is set if the rollout's target is what brings it to the node.
	Target bool
	// Revalues is set if it replaces a manifest of the last good revision with another
	// of that revision: only the node's labels or secrets have changed.
	Revalues bool
}

// Hold is why a pod may not change now.
type Hold uint8

// The holds.
const (
	NoHold Hold = iota
	HoldDown
	HoldPaused
	HoldStalled
	HoldCanary
	// HoldWave: it is the turn of another wave, and HoldCordoned that of the other nodes.
	HoldWave
	HoldCordoned
	HoldUnsettled
	HoldBudget
	HoldMinHealth
	HoldMaxStarting
	// HoldRoom: the set's state has room for no more charges.
	HoldRoom
)

// Grant lets one manifest be written to one node. Only a Door makes one.
type Grant struct {
	node     types.NodeName
	cordoned bool
	want     Want
	change   Change
	// spends is set if the write is part of a rollout, and charges if it adds a charge.
	spends, charges bool
}

// Manifest returns what may be written. It is nil for the zero Grant.
func (g Grant) Manifest() *blueprint.Manifest { return g.want.Manifest }

// Spends reports whether the write must be committed with the result of Record.
func (g Grant) Spends() bool { return g.spends }

// Door admits the changes of one plan.
type Door struct {
	policy    Policy
	ro        setstate.Rollout
	tally     Tally
	highWater kv.Index
	now       time.Time
	// front is whose turn it is. wave counts its pods, and budget is theirs.
	front  Front
	wave   WaveCount
	budget int
	// room is the bytes left for charges.
	room int
	// updated counts the updates let through, of pods that were not charged.
	updated int
	// revalued counts the pods that have taken new values, in this plan or before.
	revalued int
}

// NewDoor returns a door that has admitted nothing yet.
func NewDoor(p Policy, ro setstate.Rollout, t Tally, highWater kv.Index, now time.Time) *Door {
	front := FrontOf(p, ro, t)
	return &Door{
		policy: p, ro: ro, tally: t, highWater: highWater, now: now, room: roomLeft(ro), revalued: len(ro.Revalued),
		front: front, wave: t.of(front.Wave), budget: t.BudgetOf(p, front),
	}
}

// Result returns the rollout and the tally, given all that has passed.
func (d *Door) Result() (setstate.Rollout, Tally) { return d.ro, d.tally }

// Admit says whether a pod may be given a manifest now. It changes nothing: a
// grant that is used must go to Pass before the next pod is admitted.
func (d *Door) Admit(pod Pod, change Change, want Want) (Grant, Hold) {
	g := Grant{node: pod.Node, cordoned: pod.Cordoned, want: want, change: change}
	var hold Hold
	switch change {
	case Update:
		hold, g.spends = d.holdUpdate(pod), !d.policy.Unreported
	case Install, Reinstall:
		// A node that is down already loses nothing by a first pod.
		hold, g.spends = d.holdInstall(pod, change, want), d.ro.Open() && want.Target && pod.Class != Down
	case SignAgain:
		hold = d.holdSignature(pod)
	case Restore:
	}
	g.charges = g.spends && !Recorded(d.ro, pod.Node) && !has(d.ro.Excused, pod.Node)
	if hold == NoHold && g.charges && chargeSize(pod.Node) > d.room && !d.policy.Unbounded {
		hold = HoldRoom
	}
	if hold != NoHold {
		return Grant{}, hold
	}
	return g, NoHold
}

func (d *Door) holdInstall(pod Pod, change Change, want Want) Hold {
	switch {
	case pod.Class == Down && (change == Reinstall || d.policy.InCanary(d.ro) && want.Target):
		return HoldDown
	case change == Reinstall && !pod.Empty:
		return HoldUnsettled
	case change == Install && d.policy.MaxStarting > 0 && d.tally.starting >= d.policy.MaxStarting:
		return HoldMaxStarting
	case d.takesCanarySlot(pod, change, want) && d.canaryBars(pod):
		return HoldCanary
	default:
		return NoHold
	}
}

// holdSignature keeps to a pause where a node may be refusing the revision, since the
// signature would then replace what it runs.
func (d *Door) holdSignature(pod Pod) Hold {
	switch {
	case pod.Class == Down:
		return HoldDown
	case d.policy.Paused && !pod.Class.Serving():
		return HoldPaused
	default:
		return NoHold
	}
}

func (d *Door) takesCanarySlot(pod Pod, change Change, want Want) bool {
	return change != Restore && want.Target && !holdsCanarySlot(pod, Charged(d.ro, pod))
}

func (d *Door) canaryBars(pod Pod) bool {
	return d.policy.InCanary(d.ro) && (d.tally.canaries >= d.tally.Canary || !pod.Candidate)
}

func (d *Door) valuesCanaryFull() bool {
	size := valuesCanary(d.ro, d.tally)
	return size > 0 && d.revalued >= size
}

func (d *Door) holdUpdate(pod Pod) Hold {
	t, available, fix := &d.tally, one(pod.Class == Available), awaitsFix(d.ro, pod)
	used, budget := d.wave.used, d.budget
	if pod.Cordoned {
		used, budget = t.used+t.usedCordoned, t.Budget
	}
	switch {
	case pod.Class == Down && !fix || pod.Suspended:
		return HoldDown
	case d.policy.Paused:
		return HoldPaused
	case d.policy.Unreported || fix:
		return NoHold
	case d.ro.Stalled && len(t.Charged) > 0 || d.policy.Halted(d.ro):
		return HoldStalled
	case d.canaryBars(pod) && !pod.Tries || d.valuesCanaryFull() && !has(d.ro.Revalued, pod.Node):
		return HoldCanary
	case pod.Cordoned && t.behind+len(t.Charged) > 0:
		return HoldCordoned
	// A charge elsewhere is a pod that has failed since, is new, or has changed its wave.
	case !pod.Cordoned && (!d.front.Has(pod.Wave, pod.Candidate) || len(t.Charged) > d.wave.Charged):
		return HoldWave
	case pod.Class == Broken:
		return NoHold
	case pod.Class == Starting && len(t.Charged)+d.updated < budget:
		return NoHold
	case pod.Class == Starting:
		return HoldUnsettled
	case used+available > budget:
		return HoldBudget
	case t.Available-available < d.policy.MinHealth:
		return HoldMinHealth
	default:
		return NoHold
	}
}

// Welcome counts live pods that the set takes on as they are. They need no grant, but
// are starting until they have been available in this set.
func (d *Door) Welcome(pods int) { d.tally.starting += pods }

// Pass counts a grant that is being used.
func (d *Door) Pass(pod Pod, g Grant) {
	t := &d.tally
	t.starting += one(g.change == Install && pod.Class != Down)
	t.canaries += one(pod.Candidate && d.takesCanarySlot(pod, g.change, g.want))
	d.room -= one(g.charges) * chargeSize(pod.Node)
	if !g.spends || g.change != Update {
		return
	}
	available := one(pod.Class == Available)
	d.updated += one(!Charged(d.ro, pod))
	t.Available -= available
	if pod.Cordoned {
		t.usedCordoned += available
		return
	}
	t.used += available
	d.revalued += one(g.want.Revalues && !has(d.ro.Revalued, pod.Node))
	d.ro = open(d.ro, d.highWater, d.now)
	if pod.Wave == d.front.Wave {
		d.wave.used += available
		d.ro.Wave = cmp.Or(d.ro.Wave, pod.Wave.Name(d.policy.Waves.By))
	}
	if g.want.Manifest.Base() == pod.Revision {
		d.ro = bakeAgain(d.ro, pod.Wave.Name(d.policy.Waves.By))
	}
}

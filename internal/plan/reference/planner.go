package reference

import (
	"cmp"
	"slices"
	"time"

	"github.com/dsfarm/dsfarm/internal/fleet"
	"github.com/dsfarm/dsfarm/internal/store/events"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/internal/store/setstate"
	"github.com/dsfarm/dsfarm/pkg/rc"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// Planner plans for one set. Between plans it keeps two things: since when each
// node has been as it is, and which nodes need nothing. A plan costs only the
// nodes that changed or are unsettled, provided that Touch hears of each change.
type Planner struct {
	ref    types.SetRef
	prefix keys.Prefix

	// rows holds the nodes that the set selects or has a pod on.
	rows map[types.NodeName]*row
	// open holds the nodes to look at in the next round: all but the quiet rows.
	open  types.NodeSet
	quiet [quietKinds]int
	// recorded counts the rows whose node has an agent's record.
	recorded int
	// sawReport is set once a look has found reality or health for a pod.
	sawReport bool

	basis    basis
	rivals   []*fleet.Set
	overlaps map[types.SetRef]overlap
	approval sighting
	rounds   uint32
	backlog  backlog
	// missingSince is when the spec was first found absent.
	missingSince instant
	// shortSince is when a controller came to lack nodes.
	shortSince instant
	// began is the time of the first round, and resumed that or the end of the
	// last outage.
	began, resumed time.Time
	// previewing takes the short waits to be over.
	previewing bool
}

// basis is what every row was judged under. When it changes, all are judged again.
type basis struct {
	set    *fleet.Set
	mode   mode
	pod    types.PodID
	target types.Revision
	// newPod is what a spare node must have room for.
	newPod types.Revision
}

// mode is what the spec allows the set to do.
type mode uint8

const (
	active mode = iota + 1
	disabled
	invalid
	deleted
)

// New returns a planner for a set. The prefix is for the commands in messages.
func New(ref types.SetRef, prefix keys.Prefix) *Planner {
	return &Planner{ref: ref, prefix: prefix, rows: map[types.NodeName]*row{}, open: types.NodeSet{}}
}

// Touch notes that something about a node has changed.
func (p *Planner) Touch(node types.NodeName) { p.open.Add(node) }

// Resume notes the end of an outage, in which nodes had no way to report.
func (p *Planner) Resume(at time.Time) {
	if at.After(p.resumed) {
		p.resumed = at
	}
}

// Plan decides what to do now.
func (p *Planner) Plan(in Input) *Plan { return p.run(in).plan }

// round is the work of one plan.
type round struct {
	*Planner
	in      Input
	state   *fleet.State
	now     time.Time
	instant instant
	plan    *Plan
	memory  *setstate.State

	set  *fleet.Set
	mode mode
	// spec is a stand-in that selects nothing when the set has no valid spec.
	spec *types.Spec
	// controller is nil unless spec is that of a replication controller.
	controller *rc.Spec
	pod        types.PodID
	// target is the manifest that every pod should have.
	target     *types.Manifest
	unreported bool

	// spots are the nodes looked at, in name order once the survey is done.
	spots []*spot
	texts map[*types.Manifest][]byte
	// writes counts the steps that have operations.
	writes       int
	approvalUsed bool

	census census
	// unplaced is the number of replicas that have no node.
	unplaced                        int
	awaitsPromotion, minHealthBinds bool
	budgetText                      string
}

func (p *Planner) run(in Input) *round {
	if p.rounds++; p.began.IsZero() {
		p.began, p.resumed = in.Now, in.Now
	}
	plan := &Plan{Memory: in.Memory.Clone(), Spec: kv.Entry{Key: keys.Spec(p.ref)}}
	r := &round{Planner: p, in: in, state: in.State, now: in.Now, instant: p.instantOf(in.Now), plan: plan, memory: &plan.Memory}
	r.readSpec()
	r.survey()
	switch r.mode {
	case active:
		r.noteRevision()
		r.serve()
	case deleted:
		r.clear()
	case disabled:
		r.memory.Rollout.Rest()
		r.memory.Rollout.Unavailable = false
	case invalid:
		if ro := &r.memory.Rollout; !ro.Stalled {
			ro.Rest()
		}
	}
	r.expireApproval()
	r.summarize()
	r.settle()
	return r
}

// serve plans for a set that is valid and enabled.
func (r *round) serve() {
	choose := r.choose
	if r.controller != nil {
		choose = r.chooseReplicas
	}
	gain, lose := choose()
	r.remove(lose)
	gain = slices.DeleteFunc(gain, func(s *spot) bool { return !s.occupied() && !r.admits(s, r.forNewPod()) })
	r.callUp()
	r.judgeRollout(len(gain))
	r.repair()
	r.rollOut()
	r.acquire(gain)
	r.relabel()
}

// standInMinReady is the default min_ready, for reporting on a set whose spec
// cannot say.
const standInMinReady = 10 * time.Second

func (r *round) readSpec() {
	r.set = r.state.Set(r.ref)
	if r.set != nil {
		r.plan.Spec = r.set.Entry
	}
	switch {
	case r.set == nil:
		r.mode = deleted
	case r.state.Invalid(r.set) != nil:
		r.mode = invalid
	case r.set.Spec.Disabled:
		r.mode = disabled
	default:
		r.mode = active
	}
	if r.mode == active || r.mode == disabled {
		r.spec, r.controller = r.set.Spec, r.set.Controller
		r.pod, r.target = r.spec.Manifest.ID, &r.spec.Manifest
		if ro := &r.memory.Rollout; ro.Failed == r.target.Revision && r.lastGood() != nil {
			r.target = r.lastGood()
		} else if r.mode == active {
			ro.Failed, ro.FailedBecause = "", ""
		}
	} else {
		r.spec = &types.Spec{Rollout: types.Rollout{MinReady: standInMinReady}}
		r.target = &types.Manifest{Revision: r.memory.Current()}
		// Stray owner labels can give a set several pod ids; it clears them in turn.
		if ids := r.state.OwnedPodIDs(r.ref); len(ids) > 0 {
			r.pod = ids[0]
		}
	}
	r.time(&r.missingSince, r.mode == deleted)
	if r.mode != deleted && r.memory.Guard.Deleted {
		r.memory.Guard = setstate.Guard{Removed: r.memory.Guard.Removed}
	}
}

// highWater returns an index that no intent of the set exceeds, and that every
// later write does.
func (r *round) highWater() kv.Index {
	index := r.plan.Spec.ModifyIndex
	for name := range r.rows {
		index = max(index, r.state.Node(name).Pod(r.pod).IntentIndex)
	}
	return index
}

// manifest returns the manifest of a revision that the set knows, or nil.
func (r *round) manifest(revision types.Revision) *types.Manifest {
	if revision == r.spec.Manifest.Revision {
		return &r.spec.Manifest
	}
	if m := r.in.Manifests[revision]; m != nil && m.ID == r.pod && r.memory.Knows(revision) {
		return m
	}
	return nil
}

func (r *round) event(kind, message string) {
	r.plan.Events = append(r.plan.Events, events.Event{Time: r.now, Type: kind, Message: message})
}

// where returns the spots that pass a test, in name order.
func (r *round) where(test func(*spot) bool) []*spot {
	var found []*spot
	for _, s := range r.spots {
		if test(s) {
			found = append(found, s)
		}
	}
	return found
}

// named returns the spots of some nodes.
func (r *round) named(nodes []types.NodeName) []*spot {
	found := make([]*spot, len(nodes))
	for i, name := range nodes {
		at, _ := slices.BinarySearchFunc(r.spots, name, func(s *spot, name types.NodeName) int { return cmp.Compare(s.node.Name, name) })
		found[i] = r.spots[at]
	}
	return found
}

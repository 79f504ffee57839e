package plan

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dsfarm/dsfarm/internal/fleet"
	"github.com/dsfarm/dsfarm/internal/plan/fit"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// Planner plans for one set. Between plans it keeps timers, and which nodes need
// nothing, so Touch must hear of each change: see Route.
type Planner struct {
	ref    types.SetRef
	prefix keys.Prefix

	mu      sync.Mutex
	touched types.NodeSet
	crowded atomic.Bool
	// labelUse is nil until the first plan, which looks at every node.
	labelUse atomic.Pointer[labelUse]

	tracker        tracker
	timers         setTimers
	began, resumed time.Time
	// providers are those by which the quiet nodes were judged.
	providers fleet.Providers
	// horizon is set for a preview.
	horizon Horizon
}

// setTimers time things about the set as a whole.
type setTimers struct {
	// missing runs while the spec is absent, short while a controller lacks nodes, and
	// dry while no pod serves.
	missing, short, dry timer
	// approval runs since the approval had approvalIndex.
	approval      timer
	approvalIndex kv.Index
}

// New returns a planner for a set. The prefix is for the commands in messages.
func New(ref types.SetRef, prefix keys.Prefix) *Planner {
	return &Planner{ref: ref, prefix: prefix, touched: types.NodeSet{}, tracker: newTracker()}
}

// Crowded reports whether the set may be waiting for room on some node.
func (p *Planner) Crowded() bool { return p.crowded.Load() }

// Minds reports whether a relabelling matters even if the set still selects the node.
func (p *Planner) Minds(change fleet.NodeChange) bool {
	use := p.labelUse.Load()
	return use != nil && use.differs(change.Was, change.Node.Labelling)
}

// Touch notes that something about a node has changed. It, Crowded and Minds
// may be called while a plan is being made.
func (p *Planner) Touch(node types.NodeName) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.touched.Add(node)
}

// Resume notes the end of an outage, in which nodes had no way to report.
func (p *Planner) Resume(at time.Time) {
	if at.After(p.resumed) {
		p.resumed = at
	}
}

// Plan decides what to do now.
func (p *Planner) Plan(in Input) *Plan {
	plan, _ := p.plan(in)
	return plan
}

func (p *Planner) plan(in Input) (*Plan, *outcome) {
	first := p.began.IsZero()
	if first {
		p.began, p.resumed = in.Now, in.Now
	}
	c := &clock{began: p.began, resumed: p.resumed, now: in.Now, syncedAt: in.SyncedAt}
	// Most plans can be made from a few nodes. One that cannot starts again with all.
	p.crowded.Store(true)
	var o *outcome
	for all := false; o == nil; all = true {
		o = decide(p.look(in, all, first, c), &p.tracker, &p.timers, c)
	}
	p.tracker.settle(o.set, o.nodes, o.front)
	watchUnrouted(o, c)
	p.crowded.Store(slices.ContainsFunc(o.nodes, func(d *decision) bool { return d.gate != nil && d.gate.Reason.LacksRoom() }))

	plan := &Plan{
		State: o.state, StateOps: o.stateOps, Events: o.events, Spec: o.set.entry(), Frozen: o.set.Freeze != nil, Steps: writes(o, in),
		NeedsSync: c.needsSync, Undecided: o.undecided, Next: c.next, Finished: o.set.mode == deleted && !o.undecided && o.set.Pods == 0,
	}
	plan.NeedsRecords = slices.ContainsFunc(o.nodes, func(d *decision) bool { return d.losesByRecord(o.set) })
	if o.set.mode == active {
		plan.Blueprint = o.set.own
	}
	plan.Status, plan.Conditions, plan.Unsure = describe(o, in.Overlap)
	return plan, o
}

// sight is a set and some of its nodes, as they were at one moment.
type sight struct {
	set   *subject
	nodes decisions
	// all is set if no node that concerns the set is left out.
	all bool
	// guessed is past.guessed.
	guessed bool
}

// look copies what it needs out of the fleet, and then observes it.
func (p *Planner) look(in Input, all, first bool, c *clock) sight {
	var (
		s     *subject
		nodes []*fleet.Node
	)
	in.Fleet.Read(func(state *fleet.State) {
		p.mu.Lock()
		touched := p.touched
		p.touched = types.NodeSet{}
		p.mu.Unlock()
		for node := range touched {
			p.tracker.open.Add(node)
		}
		s = newSubject(state.Excerpt(p.ref), in.Stored, p.prefix)
		p.labelUse.Store(s.labelUse)
		s.unbounded = p.horizon != 0
		s.order = fit.Order{Providers: state.Providers(s.requires()), Clock: c, Served: p.horizon == Later}
		nodes, all = p.tracker.gather(state, s, all || !s.order.Providers.Same(p.providers))
		p.providers = s.order.Providers
	})
	var before past
	if p.horizon != 0 {
		before = reportedPast(s, nodes, p.horizon, c)
	} else if first {
		before = storedPast(s)
	}
	return sight{set: s, all: all, guessed: before.guessed, nodes: p.tracker.observe(s, nodes, &before, c)}
}

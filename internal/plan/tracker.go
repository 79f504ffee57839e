package plan

import (
	"cmp"
	"slices"

	"github.com/dsfarm/dsfarm/internal/fleet"
	"github.com/dsfarm/dsfarm/internal/plan/rollout"
	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/internal/store/status"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// tracker knows which of a set's nodes a plan must look at, and counts the rest.
// So a plan costs only the nodes that have changed or are unsettled.
type tracker struct {
	// rows holds the nodes that the set selects or has a pod on.
	rows map[types.NodeName]*row
	// open holds the nodes to look at in the next plan: all but the quiet rows.
	open  types.NodeSet
	quiet quietCounts
	// backlog holds the rows of front that wait quietly for the rollout to reach them.
	// It may also hold rows that have since moved on.
	backlog []types.NodeName
	front   rollout.Front
	sorted  bool

	basis  basis
	rivals []*fleet.Set
	// agents counts the rows whose node has an agent's record.
	agents int
	// reported is set once a pod has had reality or health.
	reported bool
	// highWater is an index that no intent of the set exceeds.
	highWater kv.Index
}

func newTracker() tracker {
	return tracker{rows: map[types.NodeName]*row{}, open: types.NodeSet{}, quiet: quietCounts{waves: map[rollout.Wave]*rollout.WaveCount{}}}
}

type row struct {
	timers
	// due runs while nothing but the guard stands before the pod's removal.
	due      timer
	quiet    quietRow
	hasAgent bool
	// next is set if it belongs in the backlog, and backlogged if it is there.
	next, backlogged bool
}

// basis is what every row was judged under. When it changes, all are judged again.
type basis struct {
	set     *fleet.Set
	mode    mode
	pod     types.PodID
	target  types.Revision
	restart kv.Index
	// spareFits is the revision that a controller's spare nodes have room for.
	spareFits types.Revision
	// wave is that of a controller, whose spare nodes get another revision once it comes.
	wave string
}

func basisOf(s *subject) basis {
	b := basis{set: s.Set, mode: s.mode, pod: s.PodID, target: s.target.Revision, restart: s.Restart.ModifyIndex}
	if ro := s.stored.State.Rollout; s.controller != nil {
		b.wave = ro.Wave
		if s.policy(ro).Withheld(ro) {
			b.spareFits = ro.Good
		}
	}
	return b
}

// gather returns the nodes to look at, and whether that is all of the set's. It
// is the only part of a plan that needs the fleet to stand still.
func (t *tracker) gather(state *fleet.State, s *subject, all bool) ([]*fleet.Node, bool) {
	rebased := basisOf(s) != t.basis
	all = all || rebased || !slices.EqualFunc(s.rivals, t.rivals, func(a rival, b *fleet.Set) bool { return a.set == b })
	if all {
		for name := range t.rows {
			t.open.Add(name)
		}
	} else {
		t.openBacklog(max(s.spec.Rollout.MaxUnavailable.Of(len(t.rows)+len(t.open)), status.MaxProblemNodes))
	}
	for name := range state.Unreadable() {
		t.open.Add(name)
	}
	if rebased && s.spec.NodeName != "" {
		t.open.Add(s.spec.NodeName)
	} else if rebased && s.spec != noSpec {
		for _, name := range state.Select(s.spec.Selector) {
			t.open.Add(name)
		}
	}
	nodes, owned := make([]*fleet.Node, 0, len(t.open)), 0
	for name := range t.open {
		node := state.Node(name)
		nodes, owned = append(nodes, node), owned+one(rebased && node.Pod(s.PodID).OwnedBy(s.Ref))
	}
	if rebased && owned < s.Pods {
		for node := range state.Nodes() {
			if node.Pod(s.PodID).OwnedBy(s.Ref) && !t.open.Has(node.Name) {
				nodes = append(nodes, node)
			}
		}
	}
	return nodes, all
}

// openBacklog opens the first n rows of the backlog: as many as one plan could
// update, and enough to name in a problem.
func (t *tracker) openBacklog(n int) {
	var waiting []types.NodeName
	seen := 0
	for ; seen < len(t.backlog) && len(waiting) < n; seen++ {
		name := t.backlog[seen]
		switch r := t.rows[name]; {
		case r == nil:
		case !r.next:
			r.backlogged = false
		case !t.open.Has(name):
			waiting = append(waiting, name)
			t.open.Add(name)
		default:
			waiting, n = append(waiting, name), n+1 // it has changed, and may wait no more
		}
	}
	t.backlog = t.backlog[seen-len(waiting):]
	copy(t.backlog, waiting)
}

// observe looks at nodes, and returns those that concern the set.
func (t *tracker) observe(s *subject, nodes []*fleet.Node, before *past, c *clock) decisions {
	slices.SortFunc(nodes, func(a, b *fleet.Node) int { return cmp.Compare(a.Name, b.Name) })
	store, seen := make([]decision, len(nodes)), make(decisions, 0, len(nodes))
	for i, node := range nodes {
		r := t.rows[node.Name]
		if r == nil {
			r = &row{timers: before.timers(s, node, c)}
			t.rows[node.Name] = r
		}
		t.quiet.remove(r.quiet)
		t.agents -= one(r.hasAgent)
		d := &store[i]
		d.observation, r.timers = observe(s, node, r.timers, c)
		if !d.owned() && !d.selected && node.LabelsErr == nil {
			delete(t.rows, node.Name)
			continue
		}
		r.quiet, r.next, r.hasAgent = quietRow{}, false, node.Record != nil && (d.owned() || d.selected)
		t.agents += one(r.hasAgent)
		t.reported = t.reported || d.owned() && (d.pod.Reality != nil || d.health != nil)
		t.highWater = max(t.highWater, d.pod.IntentIndex)
		seen = append(seen, d)
	}
	return seen
}

// due reports of each loss whether its grace is over, and the view has been brought
// up to date since.
func (t *tracker) due(losses decisions, c *clock) []bool {
	due := make([]bool, len(losses))
	for i, d := range losses {
		r := t.rows[d.node.Name]
		r.due = c.run(r.due, graceOver(d))
		due[i] = r.due != 0 && c.synced(r.due)
	}
	return due
}

// settle sets aside the rows that need nothing until their node changes.
func (t *tracker) settle(s *subject, nodes decisions, front rollout.Front) {
	t.basis, t.front, t.open, t.rivals = basisOf(s), front, types.NodeSet{}, t.rivals[:0]
	for _, rival := range s.rivals {
		t.rivals = append(t.rivals, rival.set)
	}
	for _, d := range nodes {
		r := t.rows[d.node.Name]
		if !d.leaving() {
			r.due = 0
		}
		kind := quietness(s, d)
		if kind == notQuiet {
			t.open.Add(d.node.Name)
			continue
		}
		r.quiet = t.quiet.add(s, d, kind)
		r.next = kind == quietBehind && front.Has(r.quiet.wave.Wave, r.quiet.candidate)
		if r.next && !r.backlogged {
			r.backlogged, t.sorted, t.backlog = true, false, append(t.backlog, d.node.Name)
		}
	}
	if !t.sorted {
		slices.Sort(t.backlog)
		t.backlog, t.sorted = slices.Compact(t.backlog), true
	}
}

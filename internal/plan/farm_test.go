package plan_test

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/dsfarm/dsfarm/internal/fleet"
	"github.com/dsfarm/dsfarm/internal/plan"
	"github.com/dsfarm/dsfarm/internal/plan/upkeep"
	"github.com/dsfarm/dsfarm/internal/store/alertbook"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/internal/store/setstate"
	"github.com/dsfarm/dsfarm/internal/store/status"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// farm does with plans what a real one does. It plans a set only when plan.Route
// or the set's own timer says so.
type farm struct {
	// state is the farm's view. While stale is set, it hears of a change only
	// when it catches up on that key, or has made the change itself.
	state  *fleet.State
	stale  bool
	unseen map[string]bool
	// lag is how far the view is behind when the farm has asked for all of it.
	lag  time.Duration
	sets children

	maxWrites int
	// fault, if set, says how each transaction goes.
	fault func() fault
	// onStep sees each step that commits.
	onStep func(types.SetRef, *plan.Plan, plan.Step)
	// pages counts how often each alert has opened, by "name sets".
	pages map[string]int
}

type fault uint8

const (
	noFault fault = iota
	requestLost
	replyLost
)

// child is what a farm has for one set.
type child struct {
	planner *plan.Planner
	// thorough is told that every node has changed, before every plan.
	thorough *plan.Planner
	// stored is nil when it must be read again.
	stored         *setstate.Folder
	last           *plan.Plan
	woken          bool
	next, syncedAt time.Time
}

type children map[types.SetRef]*child

func (cs children) Touch(ref types.SetRef, node types.NodeName) {
	if c := cs[ref]; c != nil {
		c.planner.Touch(node)
		c.woken = true
	}
}

func (cs children) TouchRelabelled(ref types.SetRef, change fleet.NodeChange) {
	if c := cs[ref]; c != nil && c.planner.Minds(change) {
		cs.Touch(ref, change.Node.Name)
	}
}

func (cs children) Wake(ref types.SetRef) {
	if c := cs[ref]; c != nil {
		c.woken = true
	}
}

func (cs children) WakeSoon(ref types.SetRef) { cs.Wake(ref) }

func (cs children) WakeAllSoon() {
	for _, c := range cs {
		c.woken = true
	}
}

func (cs children) WakeCrowded() {
	for _, c := range cs {
		c.woken = c.woken || c.planner.Crowded()
	}
}

// catchUp brings the view up to date on the keys under some prefixes.
func (w *world) catchUp(prefixes ...string) {
	var entries []kv.Entry
	for key := range w.unseen {
		if slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(key, prefix) }) {
			entry := w.store[key]
			entry.Key = key
			entries = append(entries, entry)
			delete(w.unseen, key)
		}
	}
	slices.SortFunc(entries, func(a, b kv.Entry) int { return strings.Compare(a.Key, b.Key) })
	plan.Route(w.state, w.state.Apply(entries, w.now), w.sets)
}

// failOver replaces the farm: all that it did not store is lost.
func (w *world) failOver() {
	w.state, w.sets, w.unseen = fleet.New(), children{}, map[string]bool{}
	w.state.Apply(w.list(""), w.now)
}

// settle runs the farm, but not the hosts or the clock, until it has nothing to do.
func (w *world) settle() {
	w.t.Helper()
	var busy []types.SetRef
	for range 200 {
		busy = nil
		fallen, risen := upkeep.Unmarked(w.state, w.now)
		for _, node := range slices.Sorted(slices.Values(fallen)) {
			w.write(upkeep.MarkDown(node, w.now))
		}
		for _, node := range slices.Sorted(slices.Values(risen)) {
			w.write(upkeep.MarkUp(node))
		}
		for _, ref := range w.served() {
			if c := w.sets[ref]; c == nil || c.woken || !c.next.IsZero() && !c.next.After(w.now) {
				w.pass(ref)
				busy = append(busy, ref)
			}
		}
		if len(busy) > 0 {
			continue
		}
		if w.witness != nil && len(w.unseen) == 0 {
			w.witness.caughtUp()
		}
		return
	}
	w.t.Fatalf("%s never settles: %v", busy[0], w.sets[busy[0]].last.Steps)
}

func (w *world) served() []types.SetRef {
	refs := slices.AppendSeq(w.state.Refs(), maps.Keys(w.sets))
	slices.SortFunc(refs, fleet.CompareRefs)
	return slices.Compact(refs)
}

// wantNoSetOverslept fails if a set that nothing woke has work to do.
func (w *world) wantNoSetOverslept() {
	w.t.Helper()
	for _, ref := range w.served() {
		if c := w.sets[ref]; c == nil || c.woken || c.stored.Lost != "" {
			continue
		}
		if p := w.plan(ref); len(p.Steps) > 0 {
			w.t.Fatalf("nothing woke %s for %v", ref, plan.GroupSteps(p.Steps))
		}
	}
}

// plan makes a set's next plan.
func (w *world) plan(ref types.SetRef) *plan.Plan {
	w.t.Helper()
	c := w.sets[ref]
	if c == nil {
		c = &child{planner: plan.New(ref, ""), thorough: plan.New(ref, "")}
		w.sets[ref] = c
	}
	if c.stored == nil || c.stored.Lost != "" {
		c.stored = setstate.Decode(ref, w.list(keys.History(ref)), w.store[keys.Status(ref)].Value)
		w.catchUp(string(keys.Intents), string(keys.PodLabels))
	}
	in := plan.Input{Fleet: w.state, Stored: c.stored, Overlap: overlap, Now: w.now, SyncedAt: c.syncedAt, MaxWrites: w.maxWrites}
	c.last, c.woken = c.planner.Plan(in), false
	for name := range w.hosts {
		c.thorough.Touch(name)
	}
	w.sameAs(ref, c.last, c.thorough.Plan(in))
	return c.last
}

func overlap(a, b *fleet.Set) (plan.Overlap, bool) { return plan.FindOverlap(a, b), true }

// sameAs fails unless looking only at changed nodes gave the plan that looking
// at all of them gives.
func (w *world) sameAs(ref types.SetRef, got, want *plan.Plan) {
	w.t.Helper()
	if reflect.DeepEqual(got.Steps, want.Steps) && reflect.DeepEqual(got.Status, want.Status) && reflect.DeepEqual(got.State, want.State) {
		return
	}
	brief := func(p *plan.Plan) string {
		return fmt.Sprintf("%v\n%s\n%s", plan.GroupSteps(p.Steps), status.Encode(p.Status), status.Encode(p.State))
	}
	if a, b := brief(got), brief(want); a != b {
		w.t.Fatalf("%s: the incremental plan differs from the thorough one (-thorough +incremental):\n%s", ref, cmp.Diff(b, a))
	}
}

// pass plans one set and commits the plan.
func (w *world) pass(ref types.SetRef) {
	w.t.Helper()
	p := w.plan(ref)
	c := w.sets[ref]
	if c.next = p.Next; p.NeedsSync {
		w.catchUp(string(keys.NodeLabels), string(keys.DaemonSets), string(keys.Controllers), string(keys.Approvals), keys.Deletions)
		if p.NeedsRecords {
			w.catchUp(string(keys.Nodes), string(keys.Alives))
		}
		if synced := w.now.Add(-w.lag); synced.After(c.syncedAt) {
			c.syncedAt, c.woken = synced, true
		}
		c.next = w.now.Add(1)
	}
	switch {
	case p.Undecided:
	case !w.carryOut(ref, c, p):
		c.stored, c.woken = nil, true
	case p.Finished:
		w.alert(ref, &plan.Plan{})
		if _, ok := w.transact(ref, p, "", kv.Op{Verb: kv.DeleteTree, Key: keys.History(ref)},
			kv.Op{Verb: kv.Delete, Key: keys.Approval(ref)}, kv.Op{Verb: kv.Delete, Key: keys.Status(ref)}); ok {
			delete(w.sets, ref)
		} else {
			c.stored, c.woken = nil, true
		}
	case len(p.Steps) == 0:
		w.alert(ref, p)
		w.write(kv.Op{Verb: kv.Set, Key: keys.Status(ref), Value: status.Encode(p.Status)})
	}
}

// carryOut commits each step by itself, so that a plan can be cut short anywhere.
// It reports false if the child must read its state again.
func (w *world) carryOut(ref types.SetRef, c *child, p *plan.Plan) bool {
	w.t.Helper()
	if ops := append(c.stored.Save(p.State, p.Blueprint), p.StateOps...); len(ops) > 0 {
		writes, ok := w.transact(ref, p, "", ops...)
		if !ok {
			return false
		}
		c.stored.Saved(p.State, p.Blueprint, writes)
		c.woken = true
	}
	for _, step := range p.Steps {
		if step.Ops == nil {
			continue
		}
		c.woken = true
		if stale := w.refused(step.Ops); len(stale) > 0 && w.stale {
			w.catchUp(stale...)
			continue // the other steps go without it
		}
		ops, memory := step.Ops, c.stored.State
		if step.Spends() {
			memory = plan.Spend(memory, []plan.Step{step}, w.now)
			ops = slices.Concat(ops, c.stored.Save(memory, nil))
		}
		writes, ok := w.transact(ref, p, step.Absent, ops...)
		if !ok {
			return false
		}
		c.stored.Saved(memory, nil, writes)
		if w.onStep != nil {
			w.onStep(ref, p, step)
		}
	}
	return true
}

// transact commits operations if the spec is as the plan read it, and another key
// is absent. It reports whether the farm knows that they were committed.
func (w *world) transact(ref types.SetRef, p *plan.Plan, absent string, ops ...kv.Op) ([]kv.Write, bool) {
	w.t.Helper()
	if stale := w.refused(append(slices.Clip(ops), kv.Unchanged(p.Spec.Key, p.Spec.ModifyIndex), kv.Unchanged(absent, 0))); len(stale) > 0 {
		if !w.stale && !slices.Contains(stale, keys.State(ref)) {
			w.t.Fatalf("%s: a plan made from a current view has the wrong index for %s", ref, stale)
		}
		w.catchUp(stale...)
		return nil, false
	}
	how := noFault
	if w.fault != nil {
		how = w.fault()
	}
	if how == requestLost {
		return nil, false
	}
	if w.witness != nil {
		w.witness.writing(ref, ops)
	}
	if how == replyLost {
		w.apply(ops, true)
		return nil, false
	}
	return w.write(ops...), true
}

// write commits operations of the farm's own, which enter its view at once.
func (w *world) write(ops ...kv.Op) []kv.Write {
	writes := w.apply(ops, true)
	for _, op := range ops {
		if !op.IsCheck() && len(w.unseen) > 0 {
			w.catchUp(op.Key)
		}
	}
	return writes
}

func pageName(name string, sets []types.SetRef) string {
	return name + " " + strings.Trim(fmt.Sprint(sets), "[]")
}

func (w *world) alert(ref types.SetRef, p *plan.Plan) {
	for _, edit := range w.state.Alerts.Reconcile(alertbook.Wish{Owner: ref, Conditions: p.Conditions, Unsure: p.Unsure, Cluster: "c", Now: w.now}) {
		w.write(edit.Op())
		if edit.Turned && !edit.Resolved {
			w.pages[pageName(edit.Name, edit.Sets)]++
		}
	}
}

package plan_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/dsfarm/dsfarm/internal/alerts"
	"github.com/dsfarm/dsfarm/internal/fleet"
	"github.com/dsfarm/dsfarm/internal/keys"
	"github.com/dsfarm/dsfarm/internal/kv"
	"github.com/dsfarm/dsfarm/internal/plan"
	"github.com/dsfarm/dsfarm/internal/status"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// world drives planners on a fake clock, and plays the nodes. It applies each
// plan to the state that the plan was made from, so no operation may ever fail.
type world struct {
	t     testing.TB
	now   time.Time
	index kv.Index
	store map[string]kv.Entry
	state *fleet.State
	sets  map[types.SetRef]*served
	hosts map[types.NodeName]*host
	// pages counts how often each alert has opened, by "name sets".
	pages map[string]int
	// onStep sees each step before it is applied.
	onStep func(types.SetRef, *plan.Plan, plan.Step)
	writes int
	// lag is how far the farm's view is known to be behind.
	lag time.Duration
}

// served is what a farm has for one set.
type served struct {
	planner *plan.Planner
	// thorough is told that every node has changed, before every plan.
	thorough  *plan.Planner
	memory    plan.Memory
	manifests map[types.Revision]*types.Manifest
	last      *plan.Plan
}

func newWorld(t testing.TB) *world {
	return &world{
		t: t, now: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC), store: map[string]kv.Entry{}, state: fleet.New(),
		sets: map[types.SetRef]*served{}, hosts: map[types.NodeName]*host{}, pages: map[string]int{},
	}
}

func ds(id string) types.SetRef { return types.SetRef{Kind: types.DaemonSet, ID: types.SetID(id)} }

func rc(id string) types.SetRef {
	return types.SetRef{Kind: types.ReplicationController, ID: types.SetID(id)}
}

// commit applies operations as one transaction.
func (w *world) commit(ops ...kv.Op) {
	w.t.Helper()
	w.index++
	var changes []kv.Entry
	for _, op := range ops {
		old := w.store[op.Key]
		if op.Verb != kv.Set && op.Verb != kv.Delete && op.Verb != kv.Lock && old.ModifyIndex != op.Index {
			w.t.Fatalf("%s of %s expects index %d, but it is %d", op.Verb, op.Key, op.Index, old.ModifyIndex)
		}
		switch {
		case op.IsCheck():
		case op.Verb == kv.Delete || op.Verb == kv.DeleteCAS:
			if old.Exists() {
				delete(w.store, op.Key)
				changes = append(changes, kv.Entry{Key: op.Key})
			}
		case old.Exists() && string(old.Value) == string(op.Value):
			if op.Verb == kv.CAS {
				w.t.Fatalf("a check-and-set of %s changes nothing, and would get a false index", op.Key)
			}
		default:
			entry := kv.Entry{Key: op.Key, Value: op.Value, Session: op.Session, CreateIndex: old.CreateIndex, ModifyIndex: w.index}
			if !old.Exists() {
				entry.CreateIndex = w.index
			}
			w.store[op.Key] = entry
			changes = append(changes, entry)
		}
	}
	w.writes += len(changes)
	touched := w.state.Apply(changes, w.now)
	for _, s := range w.sets {
		for _, change := range touched.Nodes {
			s.planner.Touch(change.Node.Name)
		}
		for _, change := range touched.Pods {
			s.planner.Touch(change.Node.Name)
		}
	}
}

func (w *world) put(key, value string) { w.commit(kv.Op{Verb: kv.Set, Key: key, Value: []byte(value)}) }

func (w *world) del(keys ...string) {
	var ops []kv.Op
	for _, key := range keys {
		ops = append(ops, kv.Op{Verb: kv.Delete, Key: key})
	}
	w.commit(ops...)
}

func (w *world) label(labels string, nodes ...types.NodeName) {
	var ops []kv.Op
	for _, node := range nodes {
		ops = append(ops, kv.Op{Verb: kv.Set, Key: keys.NodeLabels.Node(node), Value: []byte(labels)})
	}
	w.commit(ops...)
}

// manifest is that of pod "app". Hosts act on the version: see host.run.
func manifest(version string) string { return "{id: app, config: {version: " + version + "}}" }

// deploy writes a spec of pod "app" for role=web, with more lines if given.
func (w *world) deploy(ref types.SetRef, version string, lines ...string) {
	w.put(keys.Spec(ref), "node_selector: role=web\nmanifest: "+manifest(version)+"\n"+strings.Join(lines, "\n"))
}

// failOver replaces the farm: all that it did not store is lost.
func (w *world) failOver() {
	w.state = fleet.New()
	w.state.Apply(slices.Collect(maps.Values(w.store)), w.now)
	for ref, s := range w.sets {
		s.planner, s.thorough = plan.New(ref, ""), plan.New(ref, "")
		stored, memory := status.Encode(s.memory), plan.Memory{}
		if err := json.Unmarshal(stored, &memory); err != nil {
			w.t.Fatal(err)
		}
		s.memory = memory
	}
}

// pass plans one set and applies the plan. It reports whether anything changed.
func (w *world) pass(ref types.SetRef) bool {
	w.t.Helper()
	s := w.sets[ref]
	if s == nil {
		s = &served{planner: plan.New(ref, ""), thorough: plan.New(ref, ""), manifests: map[types.Revision]*types.Manifest{}}
		w.sets[ref] = s
	}
	in := plan.Input{State: w.state, Memory: s.memory, Manifests: s.manifests, Now: w.now, SyncedAt: w.now.Add(-w.lag), MaxWrites: 1 << 20}
	p := s.planner.Plan(in)
	for name := range w.hosts {
		s.thorough.Touch(name)
	}
	w.sameAs(ref, p, s.thorough.Plan(in))

	before, remembered := w.writes, s.memory
	s.last, s.memory = p, p.Memory
	if set := w.state.Set(ref); w.state.Active(set) {
		s.manifests[set.Spec.Manifest.Revision] = &set.Spec.Manifest
	}
	w.commit(p.Records...)
	for _, step := range p.Steps {
		if w.onStep != nil {
			w.onStep(ref, p, step)
		}
		if w.store[step.Absent].Exists() {
			w.t.Fatalf("%s: a step rests on the absence of %s, which exists", ref, step.Absent)
		}
		w.commit(step.Ops...)
		if step.Spends() {
			s.memory = s.memory.Spend([]plan.Step{step}, w.now)
		}
	}
	if len(p.Steps) == 0 {
		w.alert(ref, p)
	}
	if p.Finished {
		delete(w.sets, ref)
		w.del(keys.Approval(ref))
		return true
	}
	return w.writes != before || !reflect.DeepEqual(remembered, s.memory)
}

// sameAs fails unless looking only at changed nodes gave the plan that looking
// at all of them gives.
func (w *world) sameAs(ref types.SetRef, got, want *plan.Plan) {
	w.t.Helper()
	if reflect.DeepEqual(got.Steps, want.Steps) && reflect.DeepEqual(got.Status, want.Status) && reflect.DeepEqual(got.Memory, want.Memory) {
		return
	}
	brief := func(p *plan.Plan) string {
		return fmt.Sprintf("%v\n%s\n%s", plan.GroupSteps(p.Steps), status.Encode(p.Status), status.Encode(p.Memory))
	}
	if a, b := brief(got), brief(want); a != b {
		w.t.Fatalf("%s: the incremental plan differs from the thorough one (-thorough +incremental):\n%s", ref, cmp.Diff(b, a))
	}
}

func pageName(name string, sets []types.SetRef) string {
	return name + " " + strings.Trim(fmt.Sprint(sets), "[]")
}

func (w *world) alert(ref types.SetRef, p *plan.Plan) {
	for _, edit := range w.state.Alerts.Reconcile(alerts.Wish{Owner: ref, Conditions: p.Conditions, Unsure: p.Unsure, Cluster: "c", Now: w.now}) {
		w.commit(edit.Op())
		if edit.Turned && !edit.Resolved {
			w.pages[pageName(edit.Name, edit.Sets)]++
		}
	}
}

// settle runs the farm, but not the hosts or the clock, until it has nothing to do.
func (w *world) settle() {
	w.t.Helper()
	for range 50 {
		busy := false
		refs := slices.AppendSeq(w.state.Refs(), maps.Keys(w.sets))
		slices.SortFunc(refs, fleet.CompareRefs)
		for _, ref := range slices.Compact(refs) {
			busy = w.pass(ref) || busy
		}
		if !busy {
			return
		}
	}
	w.t.Fatal("the farm never settles")
}

// tick is the step of the clock in run.
const tick = 5 * time.Second

// run lets farm, hosts and clock go on for a time.
func (w *world) run(d time.Duration) {
	w.t.Helper()
	for end := w.now.Add(d); w.now.Before(end); {
		w.step(tick)
	}
}

func (w *world) step(d time.Duration) {
	w.t.Helper()
	w.settle()
	for _, name := range slices.Sorted(maps.Keys(w.hosts)) {
		w.hosts[name].run()
	}
	w.settle()
	w.now = w.now.Add(d)
	w.settle()
}

func (w *world) status(ref types.SetRef) status.Status { return w.sets[ref].last.Status }

// at returns the nodes whose intent for "app" has a version, as "n01 n02".
func (w *world) at(version string) string {
	var nodes []string
	for key, entry := range w.store {
		if node, pod, _ := keys.Intents.Pair(key); keys.Intents.Holds(key) && pod == "app" && (version == "" || versionOf(string(entry.Value)) == version) {
			nodes = append(nodes, node)
		}
	}
	slices.Sort(nodes)
	return strings.Join(nodes, " ")
}

func (w *world) wantAt(version string, nodes ...types.NodeName) {
	w.t.Helper()
	if got, want := w.at(version), strings.Trim(fmt.Sprint(nodes), "[]"); got != want {
		w.t.Fatalf("version %q is on [%s], want [%s]", version, got, want)
	}
}

func (w *world) wantState(ref types.SetRef, state status.State) {
	w.t.Helper()
	if st := w.status(ref); st.State != state {
		w.t.Fatalf("%s is %s, want %s:\n%s", ref, st.State, state, status.Encode(st))
	}
}

func (w *world) wantReasons(ref types.SetRef, want map[status.Reason]int) {
	w.t.Helper()
	if diff := cmp.Diff(want, w.status(ref).Reasons); diff != "" {
		w.t.Fatalf("reasons of %s (-want +got):\n%s", ref, diff)
	}
}

// wantOpen checks the alerts that are open now.
func (w *world) wantOpen(want ...string) {
	w.t.Helper()
	var got []string
	for _, stored := range w.state.Alerts.All() {
		if !stored.Resolved {
			got = append(got, pageName(stored.Name, stored.Sets))
		}
	}
	if !slices.Equal(got, want) {
		w.t.Fatalf("open alerts are %q, want %q", got, want)
	}
}

// wantPages checks how often each alert has ever opened.
func (w *world) wantPages(want map[string]int) {
	w.t.Helper()
	if !maps.Equal(w.pages, want) {
		w.t.Fatalf("pages are %v, want %v", w.pages, want)
	}
}

func (w *world) wantProblem(ref types.SetRef, reason status.Reason, text string) {
	w.t.Helper()
	for _, problem := range w.status(ref).Problems {
		if problem.Reason == reason && strings.Contains(problem.Message, text) {
			return
		}
	}
	w.t.Fatalf("%s has no problem %s that says %q:\n%s", ref, reason, text, status.Encode(w.status(ref)))
}

func (w *world) owner(node types.NodeName) types.SetRef {
	owner, _ := w.state.Node(node).Pod("app").Owner()
	return owner
}

package plan_test

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dsfarm/dsfarm/internal/keys"
	"github.com/dsfarm/dsfarm/internal/plan"
	"github.com/dsfarm/dsfarm/internal/report"
	"github.com/dsfarm/dsfarm/internal/status"
	"github.com/dsfarm/dsfarm/pkg/types"
)

var histories = flag.Int("histories", 100, "how many random histories the simulation runs")

// TestRandomHistories checks the safety rules at every step of every history,
// and that the fleet converges and then stays still once the faults stop.
func TestRandomHistories(t *testing.T) {
	const workers = 2
	for worker := range workers {
		t.Run(fmt.Sprint(worker), func(t *testing.T) {
			t.Parallel()
			for seed := worker; seed < *histories; seed += workers {
				newSimulation(t, uint64(seed)).play()
			}
		})
	}
}

// wish is the spec that the simulated operator has written for a set.
type wish struct {
	selector, version                    string
	budget, canary, removals, replicas   int
	disabled, broken, rollback, isStatic bool
}

type simulation struct {
	*world
	seed   uint64
	random *rand.Rand
	diary  []string
	nodes  []types.NodeName
	wishes map[types.SetRef]*wish
	// takenDown holds the pods that an update stopped and that have not served since.
	takenDown map[types.SetRef]types.NodeSet
	removals  map[types.SetRef][]time.Time
	// approved holds how many more removals the operator has allowed.
	approved map[types.SetRef]int
}

var simulatedSets = []types.SetRef{logs, audit, app}

func newSimulation(t *testing.T, seed uint64) *simulation {
	s := &simulation{
		seed: seed, random: rand.New(rand.NewPCG(seed, 1)), wishes: map[types.SetRef]*wish{},
		takenDown: map[types.SetRef]types.NodeSet{}, removals: map[types.SetRef][]time.Time{}, approved: map[types.SetRef]int{},
	}
	s.world = newWorld(narrator{t, s})
	s.nodes = append(s.addHosts(4, agent), s.addHosts(2, preparer)...)
	s.onStep = s.check
	return s
}

// narrator adds the seed and the history to a failure.
type narrator struct {
	*testing.T
	s *simulation
}

func (n narrator) Fatalf(format string, args ...any) {
	n.T.Fatalf("seed %d: %s\nafter:\n  %s", n.s.seed, fmt.Sprintf(format, args...), strings.Join(n.s.diary, "\n  "))
}

func (n narrator) Fatal(args ...any) { n.Fatalf("%s", fmt.Sprint(args...)) }

func (narrator) Helper() {}

func pick[T any](s *simulation, from ...T) T { return from[s.random.IntN(len(from))] }

func (s *simulation) note(format string, args ...any) {
	s.diary = append(s.diary, s.now.Format("15:04:05 ")+fmt.Sprintf(format, args...))
}

func (s *simulation) write(ref types.SetRef) {
	w := s.wishes[ref]
	spec := fmt.Sprintf("node_selector: %q\nmanifest: %s\ndisabled: %t\nmax_removals: %d\ntimeout: 1m\n"+
		"rollout: {max_unavailable: %d, canary: %d, auto_rollback: %t, progress_deadline: 2m}\n",
		w.selector, manifest(w.version), w.disabled, w.removals, w.budget, w.canary, w.rollback)
	if ref.Kind == types.ReplicationController {
		spec += replicas(w.replicas) + "\nreplace_after: 1m\n"
		if w.isStatic {
			spec += "allocation_strategy: static_strategy\n"
		}
	}
	if w.broken {
		spec += "oops: true"
	}
	s.note("%s: %+v", ref, *w)
	s.put(keys.Spec(ref), spec)
}

func (s *simulation) edit(ref types.SetRef) {
	w := s.wishes[ref]
	if w == nil {
		w = &wish{selector: "role=web", version: "1", budget: pick(s, 1, 1, 2), canary: pick(s, 0, 0, 1), removals: pick(s, 1, 2, 3), replicas: 2}
		w.rollback, w.isStatic = pick(s, false, true), pick(s, false, false, true)
		s.wishes[ref] = w
	}
	w.disabled, w.broken = false, false
	switch s.random.IntN(10) {
	case 0:
		w.disabled = true
	case 1:
		w.broken = true
	case 2, 3:
		w.selector = pick(s, "", "role=web", "role=db", "role!=web", "role=none")
	case 4:
		w.replicas = s.random.IntN(5)
	default:
		w.version = pick(s, "1", "2", "3", "bad", "fatal")
	}
	s.write(ref)
}

func (s *simulation) disturb() {
	ref, h := pick(s, logs, logs, audit, app), s.hosts[pick(s, s.nodes...)]
	switch what := pick(s, "edit", "edit", "edit", "edit", "delete", "relabel", "relabel many", "unlabel", "die", "boot", "boot", "flap", "taint", "tamper", "approve", "fail over"); what {
	case "edit":
		s.edit(ref)
	case "delete":
		s.note("delete %s", ref)
		delete(s.wishes, ref)
		s.del(keys.Spec(ref))
	case "relabel", "relabel many":
		nodes, labels := []types.NodeName{h.name}, pick(s, "role=web", "role=web", "role=db", "{oops")
		if what == "relabel many" {
			nodes = s.nodes[s.random.IntN(len(s.nodes)):]
		}
		s.note("label %v %s", nodes, labels)
		s.label(labels, nodes...)
	case "approve":
		n := 1 + s.random.IntN(3)
		s.note("approve %d for %s", n, ref)
		s.approved[ref] += n
		s.put(keys.Approval(ref), fmt.Sprint(n))
	case "fail over":
		s.note("fail over")
		s.failOver()
	default:
		s.note("%s %s", what, h.name)
		s.disturbHost(what, h)
	}
}

func (s *simulation) disturbHost(what string, h *host) {
	switch what {
	case "unlabel":
		s.del(keys.NodeLabels.Node(h.name))
	case "die":
		h.die()
	case "boot":
		h.boot()
	case "flap":
		h.sick = !h.sick
	case "taint":
		if key := keys.Taint(h.name, pick(s, keys.Cordoned, keys.Draining)); s.store[key].Exists() {
			s.del(key)
		} else {
			s.put(key, "")
		}
	case "tamper":
		if _, owned := s.state.Node(h.name).Pod("app").Owner(); owned {
			s.del(keys.Intents.Pod(h.name, "app"))
		}
	}
}

func (s *simulation) serving(name types.NodeName) bool {
	node := s.state.Node(name)
	pod := node.Pod("app")
	health := node.Health(pod, s.now)
	return !s.hosts[name].dead && pod.Intent != nil && pod.Reality != nil && pod.Reality.Revision == pod.Intent.Revision &&
		health != nil && health.Status == report.Passing && (health.Revision == "" || health.Revision == pod.Intent.Revision)
}

// check holds the safety rules. It goes by the operator's wishes and the hosts'
// own truth wherever it can, and not by the planner's account of them.
func (s *simulation) check(ref types.SetRef, p *plan.Plan, step plan.Step) {
	s.note("  %s %s %s", ref, step.Action, step.Node)
	for _, excused := range p.Memory.Rollout.Excused {
		delete(s.takenDown[ref], excused)
	}
	node, owner := s.state.Node(step.Node), s.owner(step.Node)
	frozen := func(ref types.SetRef) bool { w := s.wishes[ref]; return w != nil && (w.disabled || w.broken) }
	selects := func(ref types.SetRef) bool { set := s.state.Set(ref); return set != nil && node.SelectedBy(set.Spec) }
	if frozen(ref) || frozen(owner) || node.LabelsErr != nil && s.wishes[ref] != nil {
		s.t.Fatalf("something frozen was touched")
	}
	switch step.Action {
	case plan.Schedule, plan.Adopt, plan.TakeOver:
		if !selects(ref) || owner.ID != "" && (step.Action != plan.TakeOver || selects(owner)) {
			s.t.Fatalf("%s took a pod that it has no right to; the owner was %q", ref, owner.ID)
		}
		return
	default:
		if owner != ref {
			s.t.Fatalf("%s changed a pod of %q", ref, owner.ID)
		}
	}
	switch {
	case step.Action == plan.Update && p.Status.State != status.Unreported && s.serving(step.Node) && !node.Tainted(keys.Cordoned):
		s.checkBudget(ref, step.Node)
	case step.Action == plan.Unschedule && s.wishes[ref] != nil:
		if ref.Kind == types.DaemonSet && selects(ref) {
			s.t.Fatalf("a pod was removed from a selected node")
		}
		if !strings.Contains(step.Why, "lowered") && (node.Exists() || !s.hosts[step.Node].dead) {
			s.checkGuard(ref)
		}
	}
}

func (s *simulation) checkBudget(ref types.SetRef, node types.NodeName) {
	s.forgive()
	if s.takenDown[ref] == nil {
		s.takenDown[ref] = types.NodeSet{}
	}
	if s.takenDown[ref].Add(node); len(s.takenDown[ref]) > s.wishes[ref].budget {
		s.t.Fatalf("%s has taken down %v; its budget is %d", ref, s.takenDown[ref].Sorted(), s.wishes[ref].budget)
	}
}

// forgive ends the charges that the design says end.
func (s *simulation) forgive() {
	for ref, nodes := range s.takenDown {
		set, farm := s.state.Set(ref), s.sets[ref]
		maps.DeleteFunc(nodes, func(name types.NodeName, _ struct{}) bool {
			node := s.state.Node(name)
			if set == nil || farm == nil || s.owner(name) != ref || s.serving(name) || node.Tainted(keys.Cordoned) {
				return true
			}
			rollout, intent := farm.memory.Rollout, node.Pod("app").Intent
			unselected := set.Spec != nil && node.LabelsErr == nil && !node.SelectedBy(set.Spec)
			return unselected || slices.Contains(rollout.Excused, name) || intent != nil && intent.Revision == rollout.Good && farm.last.Status.Revision != rollout.Good
		})
	}
}

// checkMended fails if a pod that an update took down lacks a newer revision.
func (s *simulation) checkMended() {
	for ref, nodes := range s.takenDown {
		for name := range nodes {
			node := s.state.Node(name)
			intent := node.Pod("app").Intent
			if s.state.Active(s.state.Set(ref)) && node.Readable() && intent != nil && intent.Revision != s.status(ref).Revision {
				s.t.Fatalf("%s took %s down, and has left it at an older revision", ref, name)
			}
		}
	}
}

func (s *simulation) checkGuard(ref types.SetRef) {
	recent := slices.DeleteFunc(s.removals[ref], func(at time.Time) bool { return s.now.Sub(at) >= 10*time.Minute })
	s.removals[ref] = append(recent, s.now)
	if len(s.removals[ref]) <= s.wishes[ref].removals {
		return
	}
	if s.approved[ref]--; s.approved[ref] < 0 {
		s.t.Fatalf("%s removed %d pods in 10 minutes, unapproved", ref, len(s.removals[ref]))
	}
}

func (s *simulation) play() {
	s.edit(logs)
	for range 30 {
		s.disturb()
		s.step(pick(s, 0, time.Second, 11*time.Second, 11*time.Second, 70*time.Second, 3*time.Minute))
		s.forgive()
		s.checkMended()
		for _, ref := range simulatedSets {
			if s.sets[ref] == nil {
				delete(s.removals, ref) // a set that is gone has no past
			}
		}
	}
	s.heal()
}

// heal ends every fault, gives each set two nodes of its own, and expects peace.
func (s *simulation) heal() {
	for i, ref := range simulatedSets {
		if s.wishes[ref] == nil {
			s.edit(ref)
		}
		w := s.wishes[ref]
		w.selector, w.version, w.disabled, w.broken, w.replicas, w.isStatic = "role="+string(ref.ID), "good", false, false, 2, false
		s.write(ref)
		s.label(w.selector, s.nodes[2*i:2*i+2]...)
	}
	for range 12 {
		for _, name := range s.nodes {
			s.del(keys.Taint(name, keys.Cordoned), keys.Taint(name, keys.Draining))
			h := s.hosts[name]
			if h.sick, h.immune = false, true; h.dead {
				h.boot()
			}
		}
		s.step(11 * time.Second)
		s.forgive()
	}
	for i, ref := range simulatedSets {
		s.wantState(ref, status.Converged)
		for _, name := range s.nodes[2*i : 2*i+2] {
			if s.owner(name) != ref || !s.serving(name) || !strings.Contains(s.at(s.wishes[ref].version), string(name)) {
				s.t.Fatalf("%s does not run the pod of %s", name, ref)
			}
		}
	}
	s.wantOpen()
	s.onStep = func(ref types.SetRef, _ *plan.Plan, step plan.Step) {
		s.t.Fatalf("%s plans %s on %s in a settled fleet", ref, step.Action, step.Node)
	}
	s.failOver()
	s.step(time.Hour)
}

package plan_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/dsfarm/dsfarm/internal/fleet"
	"github.com/dsfarm/dsfarm/internal/plan"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/status"
	"github.com/dsfarm/dsfarm/pkg/types"
)

var (
	histories    = flag.Int("histories", 40, "how many random histories the simulation runs")
	firstHistory = flag.Int("first-history", 0, "the seed of the first of them")
)

// TestRandomHistories has the oracle judge every write of every history, and
// checks that the fleet converges and then stays still once the faults stop.
func TestRandomHistories(t *testing.T) {
	const workers = 2
	for worker := range workers {
		t.Run(fmt.Sprint(worker), func(t *testing.T) {
			t.Parallel()
			for n := worker; n < *histories; n += workers {
				seed := uint64(*firstHistory + n)
				t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { newSimulation(t, seed).play() })
			}
		})
	}
}

// simulation plays an operator, and bad luck.
type simulation struct {
	*world
	oracle *oracle
	random *rand.Rand
	diary  []string
	nodes  []types.NodeName
	// mishaps are what this history is made of.
	mishaps []string
}

var simulatedSets = []types.SetRef{logs, audit, app}

// neighbour has a pod of its own, which claims the port that some versions do.
var neighbour = ds("neighbour")

var (
	// releases make up a history that gets deep into rollouts.
	releases = []string{"release", "release", "release", "wait", "wait", "wait", "wait", "pause", "promote", "die", "boot", "flap", "tamper", "fail over"}
	anything = append([]string{
		"release", "select", "select", "scale", "disable", "break", "delete", "relabel", "relabel many", "unlabel",
		"boot", "taint", "taint", "approve", "neighbour", "disown", "lose state",
	}, releases...)
	viewTroubles = []string{"lag", "catch up", "catch up some", "catch up some"}
)

func newSimulation(t *testing.T, seed uint64) *simulation {
	s := &simulation{random: rand.New(rand.NewPCG(seed, 1))}
	s.world = newWorld(narrator{t, s})
	s.oracle = newOracle(s.world)
	s.witness = s.oracle
	s.onStep = func(ref types.SetRef, _ *plan.Plan, step plan.Step) {
		s.note("  %s %s %s %s", ref, step.Action, step.Node, s.oracle.intent(step.Node))
	}
	// Only a fleet of over 20 outgrows a problem's list of nodes, and the floor
	// of a percentage.
	s.nodes = append(s.addHosts(pick(s, 4, 4, 4, 4, 4, 4, 8, 26), agent), s.addHosts(2, preparer)...)
	s.hosts[s.nodes[1]].oldAgent = s.chance(3)
	s.mishaps = pick(s, releases, anything, anything)
	if s.chance(3) {
		s.mishaps = append(viewTroubles[:len(viewTroubles):len(viewTroubles)], s.mishaps...)
	}
	if s.chance(3) {
		s.maxWrites = pick(s, 1, 3, 100)
		s.fault = func() fault {
			return pick(s, noFault, noFault, noFault, noFault, noFault, noFault, requestLost, replyLost)
		}
	}
	return s
}

// narrator adds the history to a failure.
type narrator struct {
	*testing.T
	s *simulation
}

func (n narrator) Fatalf(format string, args ...any) {
	n.T.Fatalf("%s\nafter:\n  %s", fmt.Sprintf(format, args...), strings.Join(n.s.diary, "\n  "))
}

func (n narrator) Fatal(args ...any) { n.Fatalf("%s", fmt.Sprint(args...)) }

func (narrator) Helper() {}

func pick[T any](s *simulation, from ...T) T { return from[s.random.IntN(len(from))] }

// chance is true one time in n.
func (s *simulation) chance(n int) bool { return s.random.IntN(n) == 0 }

func (s *simulation) note(format string, args ...any) {
	s.diary = append(s.diary, s.now.Format("15:04:05 ")+fmt.Sprintf(format, args...))
}

func (s *simulation) newWish() wish {
	return wish{
		selector: "role=web", version: "1", replicas: pick(s, 2, 2, 4), static: s.chance(3),
		budget:   pick(s, amount{n: 1}, amount{n: 1}, amount{n: 2}, amount{n: 10, percent: true}, amount{n: 30, percent: true}),
		removals: pick(s, amount{n: 1}, amount{n: 2}, amount{n: 3}, amount{n: 50, percent: true}),
		canary:   pick(s, 0, 0, 0, 1, 1, 2), manual: s.chance(3), rollback: s.chance(2),
		minHealth: pick(s, 0, 0, 0, 0, 1, 5), maxStarting: pick(s, 0, 0, 0, 2),
		minReady: pick(s, 10*time.Second, 10*time.Second, time.Minute), grace: pick(s, 0, 0, time.Minute),
		tolerates: pick(s, "", "", "", "not_ready", keys.Cordoned, keys.Draining),
		waves:     pick(s, "", "", "", ", by: role", ", by: role, order: [web], bake: 30s"),
	}
}

// edit changes a set's spec, or writes a new one.
func (s *simulation) edit(ref types.SetRef, change func(*wish)) {
	w, exists := s.oracle.wish(ref)
	if !exists {
		w = s.newWish()
	}
	w.disabled, w.broken = false, false
	change(&w)
	s.note("%s: %s", ref, strings.ReplaceAll(w.spec(ref.Kind), "\n", "; "))
	s.oracle.wished(ref, &w)
	s.put(keys.Spec(ref), w.spec(ref.Kind))
}

func (s *simulation) disturb() {
	ref, h, what := pick(s, logs, logs, logs, audit, app, app), s.hosts[pick(s, s.nodes...)], pick(s, s.mishaps...)
	if _, exists := s.oracle.wish(ref); !exists && what != "select" && s.chance(2) {
		ref = s.anySet()
	}
	switch what {
	case "wait":
	case "release":
		s.edit(ref, func(w *wish) { w.version = pick(s, "1", "1", "2", "2", "3", "port", "bad", "fatal", "crash") })
	case "select":
		s.edit(ref, func(w *wish) { w.selector = pick(s, "", "role=web", "role=db", "role!=web", "role=none") })
	case "scale":
		s.edit(app, func(w *wish) { w.replicas = s.random.IntN(5) })
	case "pause":
		s.edit(ref, func(w *wish) { w.paused = !w.paused && s.chance(2) })
	case "disable":
		s.edit(ref, func(w *wish) { w.disabled = true })
	case "break":
		s.edit(ref, func(w *wish) { w.broken = true })
	case "delete":
		s.note("delete %s", ref)
		s.oracle.wished(ref, nil)
		s.del(keys.Spec(ref))
	case "neighbour":
		selector := pick(s, "role=web", "role=db", "role=none")
		s.note("%s selects %s", neighbour, selector)
		s.put(keys.Spec(neighbour), "{node_selector: "+selector+", max_removals: 100%, manifest: {id: neighbour, ports: [80]}}")
	case "relabel", "relabel many":
		nodes, labels := []types.NodeName{h.name}, pick(s, "role=web", "role=web", "role=db", unreadable)
		if what == "relabel many" {
			nodes = s.nodes[s.random.IntN(len(s.nodes)):]
		}
		s.note("label %v %s", nodes, labels)
		s.label(labels, nodes...)
	case "approve":
		s.approve(ref, 1+s.random.IntN(3))
	case "promote":
		s.note("promote %s", ref)
		s.oracle.promoted(ref)
		s.put(keys.Approval(ref), plan.Promote)
	case "lose state":
		s.loseState(ref)
	case "fail over", "lag", "catch up", "catch up some":
		s.disturbFarm(what)
	default:
		s.disturbHost(what, h)
	}
}

// anySet returns a set that has a spec, if one does.
func (s *simulation) anySet() types.SetRef {
	for _, ref := range simulatedSets {
		if _, exists := s.oracle.wish(ref); exists {
			return ref
		}
	}
	return logs
}

func (s *simulation) approve(ref types.SetRef, n int) {
	s.note("approve %d for %s", n, ref)
	s.oracle.approved(ref, n)
	s.put(keys.Approval(ref), fmt.Sprint(n))
}

// loseState deletes or spoils a set's state, or resets a set that has lost it.
func (s *simulation) loseState(ref types.SetRef) {
	switch {
	case s.oracle.sets[ref].lost:
		s.reset(ref)
	case len(s.list(keys.Manifest(ref, ""))) > 0:
		value := pick(s, "", "{}", "{oops")
		s.note("make the state of %s %q", ref, value)
		s.oracle.sets[ref].lost = true
		if value == "" {
			s.del(keys.State(ref))
		} else {
			s.put(keys.State(ref), value)
		}
	}
}

func (s *simulation) reset(ref types.SetRef) {
	s.note("reset %s", ref)
	s.oracle.sets[ref].mayReset = true
	s.put(keys.Approval(ref), plan.Reset)
}

func (s *simulation) disturbFarm(what string) {
	s.note("%s", what)
	switch what {
	case "fail over":
		s.failOver()
	case "lag":
		s.stale = true
	case "catch up":
		s.stale = false
		s.catchUp("")
	case "catch up some":
		for _, tree := range fleet.Trees() {
			if s.chance(2) {
				s.note("  on %s", tree)
				s.catchUp(string(tree))
			}
		}
	}
}

func (s *simulation) disturbHost(what string, h *host) {
	s.note("%s %s", what, h.name)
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
		key := keys.Taint(h.name, pick(s, keys.Cordoned, keys.Draining))
		s.note("  %s", key)
		if s.store[key].Exists() {
			s.del(key)
		} else {
			s.put(key, "")
		}
	case "disown":
		if !s.stale {
			s.del(keys.PodLabels.Pod(h.name, "app"))
		}
	case "tamper":
		s.tamper(h)
	}
}

// tamper deletes some of a pod's keys, or those of every pod.
func (s *simulation) tamper(h *host) {
	nodes := pick(s, []types.NodeName{h.name}, []types.NodeName{h.name}, s.nodes)
	trees := pick(s, []keys.Tree{keys.Intents}, []keys.Tree{keys.Intents}, []keys.Tree{keys.Intents, keys.Realities, keys.Healths})
	s.note("  delete %v of %v", trees, nodes)
	var doomed []string
	for _, node := range nodes {
		for _, tree := range trees {
			// A preparer does not write its reports again.
			if s.owner(node).ID != "" && (tree == keys.Intents || s.hosts[node].runner == agent) {
				doomed = append(doomed, tree.Pod(node, "app"))
				delete(s.hosts[node].told, "app")
			}
		}
	}
	s.del(doomed...)
}

func (s *simulation) play() {
	s.settle()
	s.edit(pick(s, logs, logs, logs, app), func(*wish) {})
	for range pick(s, 0, 3) {
		s.step(time.Minute)
	}
	for i := range 30 {
		s.disturb()
		s.step(pick(s, 0, time.Second, 11*time.Second, 11*time.Second, 11*time.Second, 70*time.Second, 70*time.Second, 3*time.Minute))
		s.wantNoSetOverslept()
		if i%5 == 2 { // a preview costs twice as much as all the rest
			s.wantPreviewsToAgree()
		}
	}
	s.heal()
}

// heal ends every fault, gives each set two nodes of its own, and expects peace.
func (s *simulation) heal() {
	s.fault = nil
	s.disturbFarm("catch up")
	s.put(keys.Spec(neighbour), "{node_selector: role=none, max_removals: 100%, manifest: {id: neighbour, ports: [80]}}")
	s.label("role=spare", s.nodes[2*len(simulatedSets):]...)
	for i, ref := range simulatedSets {
		s.edit(ref, func(w *wish) {
			w.selector, w.version, w.replicas, w.minHealth = "role="+string(ref.ID), "good", 2, 0
			w.static, w.paused, w.rollback = false, false, false
		})
		s.label("role="+string(ref.ID), s.nodes[2*i:2*i+2]...)
	}
	for _, name := range s.nodes {
		s.del(keys.Taint(name, keys.Cordoned), keys.Taint(name, keys.Draining))
		h := s.hosts[name]
		if h.sick, h.immune = false, true; h.dead {
			h.boot()
		}
	}
	for range 12 {
		s.step(time.Minute)
		for _, ref := range simulatedSets {
			switch st := s.status(ref); {
			case st.State == status.Frozen:
				s.reset(ref)
			case st.State == status.Held:
				s.approve(ref, len(s.nodes))
			case st.Canary:
				s.oracle.promoted(ref)
				s.put(keys.Approval(ref), plan.Promote)
			}
		}
	}
	s.settle()
	for i, ref := range simulatedSets {
		s.wantState(ref, status.Converged)
		for _, name := range s.nodes[2*i : 2*i+2] {
			if h := s.hosts[name]; s.owner(name) != ref || h.runs != "good" || !h.healthy {
				s.t.Fatalf("%s does not run the pod of %s", name, ref)
			}
		}
	}
	for _, name := range s.nodes[2*len(simulatedSets):] {
		if owner := s.owner(name); owner.ID != "" {
			s.t.Fatalf("%s still has a pod on %s", owner, name)
		}
	}
	s.wantOpen()
	s.onStep = func(ref types.SetRef, _ *plan.Plan, step plan.Step) {
		s.t.Fatalf("%s plans %s on %s in a settled fleet", ref, step.Action, step.Node)
	}
	s.failOver()
	s.step(time.Hour)
}

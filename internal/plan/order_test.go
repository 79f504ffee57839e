package plan_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/internal/store/status"
	"github.com/dsfarm/dsfarm/pkg/types"
)

var shipper = ds("shipper")

// addOrderedHosts adds hosts whose agents know requires.
func (w *world) addOrderedHosts(n int) []types.NodeName {
	names := w.addHosts(n, agent)
	for _, name := range names {
		w.hosts[name].record.Features = []types.Feature{"pod/requires"}
		w.hosts[name].boot()
	}
	return names
}

// require writes a spec of a pod for role=web.
func (w *world) require(ref types.SetRef, pod, version, requires string, lines ...string) {
	w.put(keys.Spec(ref), fmt.Sprintf("node_selector: role=web\nmanifest: {id: %s, requires: [%s], config: {version: %s}}\n%s",
		pod, requires, version, strings.Join(lines, "\n")))
}

func (w *world) has(node types.NodeName, pod types.PodID) bool {
	return w.store[keys.Intents.Pod(node, pod)].Exists()
}

func orderedPair(t *testing.T, hosts int) *world {
	w := newWorld(t)
	w.addOrderedHosts(hosts)
	w.require(shipper, "ship", "1", "")
	w.require(logs, "app", "1", "ship")
	w.run(time.Minute)
	w.wantState(logs, status.Converged)
	return w
}

func TestAReplicaWaitsForWhatItRequiresAndPagesNobody(t *testing.T) {
	w := newWorld(t)
	w.addOrderedHosts(3)
	w.hosts["n01"].sick = true
	w.require(shipper, "ship", "1", "", "rollout: {min_ready: 1m}")
	w.require(app, "app", "1", "ship", "replicas_desired: 2")
	w.run(30 * time.Second)
	w.failOver()
	w.run(25 * time.Second)
	w.wantReasons(app, map[status.Reason]int{status.Requires: 3})
	w.wantState(app, status.Progressing)
	w.wantPreviewsToAgree()
	w.run(10 * time.Second)
	w.wantAt("1", "n02", "n03")
	w.wantPages(map[string]int{})
}

func TestARequirementThatCannotBeMetIsReported(t *testing.T) {
	w := newWorld(t)
	w.addOrderedHosts(1)
	w.addHosts(1, agent)
	w.require(logs, "app", "1", "ship")
	w.run(time.Minute)
	w.wantReasons(logs, map[status.Reason]int{status.Requires: 1, status.Unsupported: 1})
	w.wantState(logs, status.Degraded)
	w.wantProblem(logs, status.RequiresUnknown, "requires ship, which no set provides")

	w.require(shipper, "ship", "1", "dns")
	w.run(time.Minute)
	w.wantState(logs, status.Degraded)
	w.require(ds("dns"), "dns", "1", "app")
	w.settle()
	w.wantProblem(logs, status.RequiresCycle, "app -> ship -> dns -> app")
	w.wantProblem(shipper, status.RequiresCycle, "ship -> dns -> app -> ship")

	w.require(ds("dns"), "dns", "1", "")
	w.run(time.Minute)
	w.wantAt("1", "n01")
}

func TestAnUpdateWaitsOnlyForTheRequirementsThatItAdds(t *testing.T) {
	w := orderedPair(t, 2)
	w.require(shipper, "ship", "bad", "")
	w.require(logs, "app", "2", "ship")
	w.run(time.Minute)
	w.wantAt("2", "n01", "n02")

	w.require(logs, "app", "3", "ship, dns")
	w.run(time.Minute)
	w.wantAt("2", "n01", "n02")
	w.wantProblem(logs, status.Requires, "the old revision stays: the pod requires dns")
	w.require(ds("dns"), "dns", "1", "")
	w.run(time.Minute)
	w.wantAt("3", "n01", "n02")

	w.require(ds("dns"), "dns", "2", "app")
	w.run(time.Minute)
	w.wantProblem(ds("dns"), status.Requires, "the old revision stays: pods require each other: dns -> app -> dns")
}

func TestANewNodeWaitsForWhatOnlyTheLastGoodRevisionRequires(t *testing.T) {
	w := orderedPair(t, 1)
	w.require(logs, "app", "2", "", "rollout: {paused: true}")
	w.addOrderedHosts(1)
	w.run(5 * time.Second)
	w.wantAt("1", "n01")
	w.run(time.Minute)
	w.wantAt("1", "n01", "n02")
}

func TestARequiredPodIsRemovedLastEvenFromADeadNode(t *testing.T) {
	w := orderedPair(t, 2)
	w.hosts["n02"].die()
	w.del(keys.Spec(shipper))
	w.run(time.Minute)
	w.wantReasons(shipper, map[status.Reason]int{status.Required: 2})
	w.wantProblem(shipper, status.Required, "n01: the set was deleted; the pod stays while it is required by app")
	w.wantPreviewsToAgree()

	w.hosts["n01"].frozen = true
	w.del(keys.Spec(logs))
	w.run(time.Minute)
	if !w.has("n01", "ship") || w.has("n02", "ship") {
		t.Fatal("the pod should stay where app has yet to stop, and go from the node that cannot say")
	}
	w.hosts["n01"].frozen = false
	w.run(time.Minute)
	if w.has("n01", "ship") {
		t.Error("the pod stays, though app has stopped")
	}
}

func TestAControllerScalesDownWhereNothingRequiresIt(t *testing.T) {
	w := newWorld(t)
	w.addOrderedHosts(2)
	w.require(app, "app", "1", "", "replicas_desired: 2")
	w.put(keys.Intents.Pod("n02", "client"), "{id: client, requires: [app]}")
	w.run(time.Minute)
	w.require(app, "app", "1", "", "replicas_desired: 1")
	w.run(time.Minute)
	w.wantAt("1", "n02")
}

func TestARestoredStoreGivesAKeptPodBackWithoutTheGate(t *testing.T) {
	w := newWorld(t)
	w.addOrderedHosts(1)
	w.require(shipper, "ship", "1", "")
	w.require(logs, "app", "1", "ship")
	restore := w.backUp()
	w.run(time.Minute)
	w.hosts["n01"].pods = []types.PodID{"app"} // the shipper never reports again
	restore()
	w.run(time.Minute)
	w.wantAt("1", "n01")
}

// sequence is the oracle of a chain in which top requires app, and app requires ship.
type sequence struct{ *simulation }

func (s sequence) changed(string, bool) {}
func (s sequence) caughtUp()            {}

func (s sequence) writing(_ types.SetRef, ops []kv.Op) {
	for name, h := range s.hosts {
		for pod, required := range map[types.PodID]types.PodID{"top": "app", "app": "ship"} {
			passes := !h.dead && s.has(name, required) && strings.Contains(string(s.store[keys.Healths.Pod(name, required)].Value), "passing")
			if op := written(ops, keys.Intents, name, pod); op != nil && op.Value != nil && !s.has(name, pod) && !passes {
				s.t.Fatalf("rule order: %s gets %s before %s passes", name, pod, required)
			}
			runs := !h.dead && s.store[keys.Realities.Pod(name, pod)].Exists()
			if op := written(ops, keys.Intents, name, required); op != nil && op.Value == nil && (s.has(name, pod) || runs) {
				s.t.Fatalf("rule order: %s loses %s before %s", name, required, pod)
			}
		}
	}
}

func (s sequence) play() {
	const anyNumber = "max_removals: 100%"
	releases := []func(version string){
		func(v string) { s.require(shipper, "ship", v, "", anyNumber) },
		func(v string) { s.require(logs, "app", v, "ship", anyNumber) },
		func(v string) { s.require(rc("top"), "top", v, "app", anyNumber, "replicas_desired: 2") },
	}
	for i := range 30 {
		h, which := s.hosts[pick(s.simulation, s.nodes...)], s.random.IntN(len(releases))
		what := pick(s.simulation, "release", "release", "release", "delete", "label", "unlabel", "die", "boot", "boot", "fail over")
		s.note("%s: set %d, %s", what, which, h.name)
		switch what {
		case "release":
			releases[which](fmt.Sprint(pick(s.simulation, "v", "v", "v", "bad"), i))
		case "delete":
			s.del(keys.Spec([]types.SetRef{shipper, logs, rc("top")}[which]))
		case "label":
			s.label("role=web", h.name)
		case "unlabel":
			s.label("role=db", h.name)
		case "die":
			h.die()
		case "boot":
			h.boot()
		default:
			s.failOver()
		}
		for range pick(s.simulation, 1, 2, 6) {
			s.step(pick(s.simulation, time.Second, 11*time.Second))
			s.wantNoSetOverslept()
		}
	}
	s.label("role=web", s.nodes...)
	for _, name := range s.nodes {
		s.hosts[name].boot()
	}
	for _, release := range releases {
		release("last")
	}
	s.run(5 * time.Minute)
	s.wantAt("last", s.nodes...)
	s.wantState(rc("top"), status.Converged)
}

func TestRandomOrders(t *testing.T) {
	t.Parallel()
	for n := range *histories / 2 {
		seed := uint64(*firstHistory + n)
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			s := sequence{&simulation{random: rand.New(rand.NewPCG(seed, 3))}}
			s.world = newWorld(narrator{t, s.simulation})
			s.witness, s.nodes = s, s.addOrderedHosts(4)
			s.play()
		})
	}
}

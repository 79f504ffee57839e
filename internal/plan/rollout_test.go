package plan_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/dsfarm/dsfarm/internal/plan"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/status"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// bothRunners runs a test with our agents and with P2's preparers.
func bothRunners(t *testing.T, test func(*testing.T, runner)) {
	t.Run("agent", func(t *testing.T) { test(t, agent) })
	t.Run("preparer", func(t *testing.T) { test(t, preparer) })
}

// watchBudget fails the test if an update leaves more than a number of pods on
// live nodes that have not run their intent for min_ready.
func (w *world) watchBudget(budget int) {
	updatedAt := map[types.NodeName]time.Time{}
	w.onStep = func(_ types.SetRef, _ *plan.Plan, step plan.Step) {
		updatedAt[step.Node] = w.now
		recent := 0
		for _, at := range updatedAt {
			if w.now.Sub(at) < 10*time.Second {
				recent++
			}
		}
		if recent > budget {
			w.t.Fatalf("%d pods were updated inside min_ready; the budget is %d", recent, budget)
		}
	}
}

func TestDeadNodesAreDeferredAndCostNoBudget(t *testing.T) {
	bothRunners(t, func(t *testing.T, r runner) {
		w, nodes := running(t, 10, r)
		for _, node := range nodes[:3] {
			w.hosts[node].die()
		}
		w.watchBudget(1)
		w.deploy(logs, "2")
		w.run(30 * time.Minute)
		w.wantAt("2", nodes[3:]...)
		w.wantReasons(logs, reasons{status.Running: 7, status.Deferred: 3})
		w.wantState(logs, status.Converged)

		for _, node := range nodes[:3] {
			w.hosts[node].boot()
		}
		w.run(2 * time.Minute)
		w.wantAt("2", nodes...)
		w.wantReasons(logs, reasons{status.Running: 10})
		w.wantPages(nil)
	})
}

func TestBrokenRevisionsInARowNeverTakeASecondNode(t *testing.T) {
	bothRunners(t, func(t *testing.T, r runner) {
		w, nodes := running(t, 10, r)
		// With n01 away at first, the broken node is not the first by name.
		w.hosts["n01"].die()
		for i := range 12 {
			version := fmt.Sprint("bad", i)
			w.deploy(logs, version)
			w.run(time.Minute)
			w.hosts["n01"].boot()
			w.run(time.Minute)
			w.wantAt(version, "n02")
		}
		w.deploy(logs, "good")
		w.settle()
		w.wantAt("good", "n02")
		w.run(5 * time.Minute)
		w.wantAt("good", nodes...)
	})
}

func TestTwoUpdatesInsideMinReadyKeepTheBudget(t *testing.T) {
	bothRunners(t, func(t *testing.T, r runner) {
		w, nodes := running(t, 10, r)
		w.watchBudget(2)
		for _, version := range []string{"2", "3", "4"} {
			w.deploy(logs, version, "rollout: {max_unavailable: 2}")
			w.run(tick)
		}
		w.wantAt("4", "n01", "n02")
		w.run(5 * time.Minute)
		w.wantAt("4", nodes...)
	})
}

func TestPodsThatAreAllInsideMinReadyAreNotFreeToReplace(t *testing.T) {
	w := newWorld(t)
	w.addHosts(10, agent)
	w.deploy(logs, "1")
	w.run(tick)
	w.deploy(logs, "bad")
	w.run(time.Hour)
	w.wantAt("bad", "n01")
}

func TestTenPercentIsNeverZero(t *testing.T) {
	for nodes, budget := range map[int]int{1: 1, 2: 1, 9: 1, 10: 1, 11: 2} {
		w, names := running(t, nodes, agent)
		w.deploy(logs, "bad")
		w.run(time.Minute)
		w.wantAt("bad", names[:budget]...)
		if got := w.status(logs).MaxUnavailable; got != budget {
			t.Errorf("with %d nodes the status shows a budget of %d, want %d", nodes, got, budget)
		}
	}
	for _, value := range []string{"0", "-1", "101%"} {
		w, _ := running(t, 1, agent)
		w.deploy(logs, "2", "rollout: {max_unavailable: "+value+"}")
		w.settle()
		w.wantProblem(logs, "invalid_spec", "max_unavailable")
	}
}

func TestManualPromotion(t *testing.T) {
	const policy = "rollout: {canary: 2, promote: manual, max_unavailable: 100%}"
	w := newWorld(t)
	nodes := w.addHosts(5, agent)
	w.deploy(logs, "1", policy)
	w.run(time.Hour)
	w.wantAt("", "n01", "n02")
	w.wantProblem(logs, status.AwaitsPromotion, "consul kv put dsfarm/approvals/daemon_sets/logs promote")
	w.put(keys.Approval(logs), "promote\n")
	w.run(time.Minute)
	w.wantAt("1", nodes...)

	// A second promotion of the old revision must not wave the next one through.
	w.put(keys.Approval(logs), "promote")
	w.deploy(logs, "2", policy)
	w.run(time.Hour)
	w.wantAt("2", "n01", "n02")
	w.wantPages(nil)
}

func TestMaxStartingAndMinHealth(t *testing.T) {
	w := newWorld(t)
	nodes := w.addHosts(5, agent)
	w.deploy(logs, "1", "rollout: {max_starting: 2}")
	w.run(tick)
	w.wantAt("1", "n01", "n02")
	w.run(time.Minute)
	w.wantAt("1", nodes...)

	w.deploy(logs, "bad", "min_health: 3", "rollout: {max_unavailable: 100%}")
	w.run(time.Minute)
	w.wantAt("bad", "n01", "n02")

	w, _ = running(t, 3, agent)
	w.deploy(logs, "2", "min_health: 3")
	w.run(11 * time.Minute)
	w.wantAt("2")
	w.wantProblem(logs, "rollout_stalled", "min_health is 3")
}

func TestAdoptedPodsCountTowardMaxStartingAtOnce(t *testing.T) {
	w := newWorld(t)
	nodes := w.addHosts(4, agent)
	w.put(keys.Intents.Pod("n04", "app"), manifest("1"))
	w.deploy(logs, "1", "rollout: {max_starting: 2}")
	w.settle()
	w.wantAt("1", "n01", "n04")
	w.run(time.Minute)
	w.wantAt("1", nodes...)
}

func TestUnhealthyOldPodsGoFirst(t *testing.T) {
	w, _ := running(t, 5, agent)
	w.hosts["n04"].sick = true
	w.run(tick)
	w.deploy(logs, "2")
	w.settle()
	w.wantAt("2", "n04")
}

func TestACordonedFleetStillHasABudget(t *testing.T) {
	w, nodes := running(t, 5, agent)
	for _, node := range nodes {
		w.put(keys.Taint(node, keys.Cordoned), "")
	}
	w.deploy(logs, "fatal")
	w.run(time.Hour)
	w.wantAt("fatal", "n01")
}

func TestCosmeticEditsAndFailoversWriteNothing(t *testing.T) {
	w, _ := running(t, 3, agent)
	w.put(keys.Spec(logs), "# a comment\nmanifest: |\n  config:\n    version: 1 # one\n  id: app\nnode_selector: role=web\n")
	before := w.writes
	w.run(time.Minute)
	w.failOver()
	w.settle()
	w.wantState(logs, status.Converged)
	if w.writes != before {
		t.Errorf("%d keys were written", w.writes-before)
	}
}

func TestANodeThatDiesSoonAfterEachBootStillGetsTheFix(t *testing.T) {
	w := newWorld(t)
	w.addHosts(1, agent)
	w.deploy(logs, "fatal")
	w.run(time.Minute)
	w.deploy(logs, "2")
	w.run(time.Minute)
	w.hosts["n01"].boot()
	w.run(time.Minute)
	w.wantReasons(logs, reasons{status.Running: 1})
}

func TestDeletingAChargedNodesIntentFreesNoBudget(t *testing.T) {
	w, _ := running(t, 3, agent)
	w.deploy(logs, "fatal")
	w.run(time.Minute)
	w.del(keys.Intents.Pod("n01", "app"))
	w.run(time.Minute)
	w.wantAt("fatal", "n01")
}

// The world compares each plan with one that looks at every node.
func TestALongBacklogIsUpdatedInNameOrder(t *testing.T) {
	for _, budget := range []int{3, 30} {
		w, nodes := running(t, 90, agent)
		w.deploy(logs, "2", fmt.Sprintf("rollout: {max_unavailable: %d}", budget))
		w.run(15 * time.Second)
		w.wantAt("2", nodes[:2*budget]...)
		w.hosts["n70"].die()
		w.label("role=db", "n71")
		w.run(tick)
		w.hosts["n70"].boot()
		w.label("role=web", "n71")
		w.run(8 * time.Minute)
		w.wantAt("2", nodes...)
		w.wantState(logs, status.Converged)
	}
}

package plan_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/dsfarm/dsfarm/internal/plan"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/nodeinfo"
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

func TestARevisionThatSilencesNodesStopsAtOneAndPagesOnce(t *testing.T) {
	bothRunners(t, func(t *testing.T, r runner) {
		w, nodes := running(t, 10, r)
		w.deploy(logs, "fatal")
		for range 6 {
			w.run(4 * time.Minute)
			w.failOver()
		}
		w.run(time.Minute)
		w.wantAt("fatal", "n01")
		w.wantState(logs, status.Stalled)
		w.wantPages(map[string]int{"rollout_stalled ds/logs": 1})
		w.wantRemedies("rollout_stalled", "dsfarm rollout undo ds/logs --to ", "dsfarm describe node/n01")

		// The silent node gets a newer revision at once, and stays charged.
		w.deploy(logs, "3")
		w.run(5 * time.Minute)
		w.wantAt("3", "n01")

		w.put(keys.Taint("n01", keys.Cordoned), "")
		w.run(5 * time.Minute)
		w.wantAt("3", nodes...)
		w.wantState(logs, status.Converged)
		w.wantOpen()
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

func TestHistoryKeepsTenRevisionsAndTheLastGoodOne(t *testing.T) {
	w, _ := running(t, 2, agent)
	good := w.status(logs).Revision
	for i := range 15 {
		w.deploy(logs, fmt.Sprint("bad", i))
		w.run(tick)
	}
	if m := w.sets[logs].stored.State; len(m.History) != 10 || !m.Knows(good) {
		t.Errorf("the history is %v; want ten, with %s", m.History, good)
	}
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

func TestGoodBadRollbackGood(t *testing.T) {
	const policy = "timeout: 1m\nrollout: {auto_rollback: true, canary: 1}"
	for _, bad := range []string{"bad", "fatal"} {
		bothRunners(t, func(t *testing.T, r runner) {
			w, nodes := running(t, 5, r, policy)
			w.deploy(logs, bad, policy)
			w.run(30 * time.Second)
			w.wantAt(bad, "n01")
			w.run(time.Minute)
			w.failOver()
			w.run(30 * time.Minute)
			w.wantAt("1", nodes...)
			w.wantState(logs, status.RolledBack)

			w.deploy(logs, "3", policy)
			w.run(5 * time.Minute)
			w.wantState(logs, status.Converged)
			w.hosts["n01"].boot()
			w.run(time.Minute)
			w.wantAt("3", nodes...)
			w.wantOpen()
			w.wantPages(map[string]int{"rolled_back ds/logs": 1})
		})
	}
}

func TestGoingBackReachesTheOnlyNodeThatARevisionSilenced(t *testing.T) {
	for name, meanwhile := range map[string]func(*world){
		"at once":          func(*world) {},
		"after a failover": (*world).failOver,
		"after a pause": func(w *world) {
			w.deploy(logs, "1", "rollout: {paused: true}")
			w.run(time.Minute)
			w.wantAt("fatal", "n01")
		},
	} {
		t.Run(name, func(t *testing.T) {
			bothRunners(t, func(t *testing.T, r runner) {
				w, nodes := running(t, 5, r)
				w.deploy(logs, "fatal")
				w.run(time.Minute)
				w.wantAt("fatal", "n01")
				meanwhile(w)
				w.deploy(logs, "1")
				w.run(time.Minute)
				w.wantAt("1", nodes...)
				w.wantState(logs, status.Converged)
			})
		})
	}
}

func TestARollbackIsPacedButNotBlockedByChargedNodes(t *testing.T) {
	w, nodes := running(t, 6, agent)
	w.deploy(logs, "2")
	w.run(45 * time.Second)
	w.wantAt("2", nodes[:4]...)
	w.hosts["n04"].die()
	w.run(time.Minute)
	w.deploy(logs, "1", "rollout: {canary: 1, promote: manual}")
	w.settle()
	w.wantAt("2", "n02", "n03")
	w.run(time.Minute)
	w.wantAt("1", nodes...)
}

func TestThereAndBackBeforeAnyNodeRanIt(t *testing.T) {
	bothRunners(t, func(t *testing.T, r runner) {
		w, nodes := running(t, 4, r)
		w.deploy(logs, "2", "rollout: {max_unavailable: 100%}")
		w.settle()
		w.wantAt("2", nodes...)
		w.deploy(logs, "1")
		w.settle()
		w.wantAt("1", nodes...)
	})
}

func TestANodeThatJoinsMidWayGetsTheLastGoodRevision(t *testing.T) {
	for name, spec := range map[string][2]string{
		"canary": {"2", "rollout: {canary: 1, promote: manual}"},
		"stall":  {"bad", "rollout: {max_unavailable: 1}"},
		"pause":  {"2", "rollout: {paused: true}"},
	} {
		t.Run(name, func(t *testing.T) {
			w, _ := running(t, 3, agent)
			w.deploy(logs, spec[0], spec[1])
			w.run(11 * time.Minute)
			w.addHosts(1, agent)
			w.run(5 * time.Minute)
			if !strings.HasSuffix(w.at("1"), "n02 n03 n04") {
				t.Errorf("version 1 is on %s", w.at("1"))
			}
			if name == "stall" {
				w.wantPages(map[string]int{"rollout_stalled ds/logs": 1})
			} else {
				w.wantState(logs, status.Paused)
				w.wantPages(nil)
			}
		})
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

func TestLeftOverPassingAdvancesNothing(t *testing.T) {
	bothRunners(t, func(t *testing.T, r runner) {
		w, _ := running(t, 3, r)
		w.hosts["n01"].frozen = true
		w.deploy(logs, "2")
		w.run(time.Minute)
		w.wantAt("2", "n01")

		// Reality moves on, while the health report is still the old one.
		w.put(keys.Realities.Pod("n01", "app"), manifest("2"))
		if r == agent {
			w.run(5 * time.Minute)
		} else {
			w.run(tick) // P2's health names no revision, so only min_ready protects
		}
		w.wantAt("2", "n01")
	})
}

func TestNodeClocksChangeNothing(t *testing.T) {
	for _, skew := range []time.Duration{-5 * time.Minute, 0, 5 * time.Minute} {
		w := newWorld(t)
		nodes := w.addHosts(3, nothing)
		// These nodes write P2's older health, which expires in a minute.
		tell := func(nodes ...types.NodeName) {
			for _, node := range nodes {
				clock := w.now.Add(skew)
				w.put(keys.Realities.Pod(node, "app"), string(w.store[keys.Intents.Pod(node, "app")].Value))
				w.put(keys.P2Health(node, "app"), string(status.Encode(nodeinfo.Health{Status: nodeinfo.Passing, Time: clock, Expires: clock.Add(time.Minute)})))
			}
			w.run(tick)
		}
		w.deploy(logs, "1")
		w.settle()
		for range 3 {
			tell(nodes...)
		}
		for range 13 {
			tell(nodes[:2]...)
		}
		w.deploy(logs, "2")
		w.settle()
		tell(nodes[:2]...)
		w.wantAt("2", "n01")
		for range 4 {
			tell(nodes[:2]...)
		}
		w.wantReasons(logs, reasons{status.Running: 2, status.Deferred: 1})
	}
}

func TestASlowRolloutNeverPagesAndAStalledOneDoes(t *testing.T) {
	const policy = "rollout: {min_ready: 3m, progress_deadline: 2m}"
	w, nodes := running(t, 6, agent)
	w.deploy(logs, "2", policy)
	w.run(25 * time.Minute)
	w.wantAt("2", nodes...)
	w.wantPages(nil)

	w.deploy(logs, "3", policy)
	w.run(4 * time.Minute)
	w.hosts["n02"].sick = true
	w.run(3 * time.Minute)
	w.wantOpen("rollout_stalled ds/logs")
	if summary := w.state.Alerts.All()[0].Summary; !strings.HasSuffix(summary, "has stalled on n02") {
		t.Errorf("the page says %q", summary)
	}
	w.hosts["n02"].sick = false
	w.run(25 * time.Minute)
	w.wantOpen()
	w.wantState(logs, status.Converged)
	w.wantPages(map[string]int{"rollout_stalled ds/logs": 1})
}

func TestAFlappingPodIsNoProgress(t *testing.T) {
	w, _ := running(t, 3, agent)
	w.deploy(logs, "2")
	for range 200 {
		w.hosts["n01"].sick = !w.hosts["n01"].sick
		w.run(tick)
	}
	w.wantAt("2", "n01")
	w.wantPages(map[string]int{"rollout_stalled ds/logs": 1})
}

func TestPodsThatFailOutsideARolloutPageOnce(t *testing.T) {
	w, _ := running(t, 5, agent)
	w.hosts["n01"].sick = true
	w.hosts["n05"].die()
	w.run(20 * time.Minute)
	w.wantPages(nil)
	w.hosts["n02"].sick = true
	w.run(11 * time.Minute)
	w.failOver()
	w.run(11 * time.Minute)
	w.wantOpen("pods_unavailable ds/logs")
	w.hosts["n02"].sick = false
	w.run(time.Minute)
	w.wantOpen()
	w.wantPages(map[string]int{"pods_unavailable ds/logs": 1})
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

func TestAFixIsNotRolledBackForTheFailureThatItMends(t *testing.T) {
	w, nodes := running(t, 3, agent)
	w.deploy(logs, "bad", "timeout: 1m")
	w.run(2 * time.Minute)
	w.deploy(logs, "3", "timeout: 1m", "rollout: {auto_rollback: true}")
	w.run(2 * time.Minute)
	w.wantAt("3", nodes...)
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

func TestARollbackJustAfterAFailoverKeepsTheBudget(t *testing.T) {
	w, _ := running(t, 10, agent)
	w.deploy(logs, "2")
	w.run(5 * time.Minute)
	w.deploy(logs, "1")
	w.failOver()
	w.watchBudget(1)
	w.run(40 * time.Second)
	w.wantAt("1", "n01", "n02", "n03")
}

func TestAnOutageOfConsulRollsNothingBack(t *testing.T) {
	w, nodes := running(t, 3, agent)
	w.deploy(logs, "2", "rollout: {auto_rollback: true}")
	w.settle()
	w.now = w.now.Add(time.Hour)
	w.sets[logs].planner.Resume(w.now)
	w.sets[logs].thorough.Resume(w.now)
	w.run(time.Minute)
	w.wantAt("2", nodes...)
	w.wantPages(nil)
}

// A pod whose intent is deleted goes on running, though it does not count as serving.
func TestARollbackKeepsTheBudgetForAPodThatOnlySeemedBroken(t *testing.T) {
	w, nodes := running(t, 3, agent)
	w.deploy(logs, "2")
	w.run(5 * time.Minute)
	w.del(keys.Intents.Pod("n02", "app"))
	w.deploy(logs, "1")
	w.settle()
	w.wantAt("1", "n01")
	w.run(time.Minute)
	w.wantAt("1", nodes...)
}

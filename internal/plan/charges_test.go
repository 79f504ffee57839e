package plan_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/internal/store/status"
	"github.com/dsfarm/dsfarm/pkg/types"
)

func TestANodeThatDiesBeforeWritingRealityStaysCharged(t *testing.T) {
	for name, deleted := range map[string][]keys.Tree{
		"intent": {keys.Intents}, "owner label": {keys.PodLabels}, "every key of the pod": {keys.Intents, keys.PodLabels, keys.Realities, keys.Healths},
	} {
		t.Run(name, func(t *testing.T) {
			w, _ := running(t, 3, agent)
			w.deploy(logs, "crash")
			w.run(time.Minute)
			for _, tree := range deleted {
				w.del(tree.Pod("n01", "app"))
			}
			w.run(time.Minute)
			w.failOver()
			w.run(time.Hour)
			w.wantAt("1", "n02", "n03")
			w.wantOpen("rollout_stalled ds/logs")
		})
	}
}

func TestLabelsThatBlinkFreeNoBudget(t *testing.T) {
	w, nodes := running(t, 3, agent, "max_removals: 0")
	w.deploy(logs, "fatal", "max_removals: 0")
	w.run(time.Minute)
	w.label("role=wbe", nodes...)
	w.run(time.Minute)
	w.label("role=web", nodes...)
	w.run(time.Hour)
	w.wantAt("fatal", "n01")
}

func TestAPodThatFailsJustAfterMinReadyIsChargedAgain(t *testing.T) {
	w, nodes := running(t, 6, agent)
	w.deploy(logs, "2")
	w.run(15 * time.Second)
	w.hosts["n01"].die()
	w.failOver()
	w.run(time.Hour)
	w.wantAt("2", nodes[:2]...)
	w.wantOpen("rollout_stalled ds/logs")
}

// Another farm, or a preview, would take that manifest for an edit.
func TestARepairDoesNotBringBackAnAdoptedManifestThatNeverRan(t *testing.T) {
	for name, r := range map[string]runner{"agent": agent, "preparer": preparer} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.addHosts(2, r)
			w.hosts["n02"].frozen = true
			intent := keys.Intents.Pod("n02", "app")
			w.put(intent, manifest("old"))
			w.deploy(logs, "new", "rollout: {paused: true}")
			w.run(time.Minute)
			w.wantAt("old", "n02")
			w.del(intent)
			w.run(time.Hour)
			w.wantAt("new", "n01", "n02")
			w.wantPreviewsToAgree()
		})
	}
}

func TestARepairGivesBackWhatAnAdoptedPodRuns(t *testing.T) {
	for name, lose := range map[string]func(w *world, intents, realities []string){
		"intents":             func(w *world, intents, _ []string) { w.del(intents...) },
		"intents, unseen":     func(w *world, intents, _ []string) { w.del(intents...); w.failOver() },
		"reports too":         func(w *world, intents, realities []string) { w.del(append(intents, realities...)...) },
		"reports too, unseen": func(w *world, intents, realities []string) { w.del(append(intents, realities...)...); w.failOver() },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			nodes := w.addHosts(6, agent)
			var intents, realities []string
			for _, node := range nodes {
				intents, realities = append(intents, keys.Intents.Pod(node, "app")), append(realities, keys.Realities.Pod(node, "app"))
				w.put(keys.Intents.Pod(node, "app"), manifest("old"))
			}
			w.deploy(logs, "new", "rollout: {paused: true}")
			w.run(time.Minute)
			lose(w, intents, realities)
			w.run(time.Hour)
			w.wantAt("old", nodes...)

			w.watchBudget(1)
			w.deploy(logs, "new")
			w.run(5 * time.Minute)
			w.wantAt("new", nodes...)
		})
	}
}

func TestAnEditThatTheNodeHasRunIsUndoneWithinTheBudget(t *testing.T) {
	w, nodes := running(t, 4, agent)
	for _, node := range nodes {
		w.put(keys.Intents.Pod(node, "app"), manifest("edited"))
		w.hosts[node].run()
	}
	w.failOver()
	w.watchBudget(1)
	w.run(5 * time.Minute)
	w.wantAt("1", nodes...)
}

func TestALongDeadNodeSelectedDuringARolloutIsDeferred(t *testing.T) {
	const policy = "tolerations: [not_ready]"
	w, nodes := running(t, 5, agent, policy)
	late := w.addHosts(1, agent)[0]
	w.label("role=db", late)
	w.hosts[late].die()
	w.run(time.Hour)
	w.deploy(logs, "2", policy)
	w.run(tick)
	w.label("role=web", late)
	w.run(time.Hour)
	w.wantAt("2", nodes...)
	w.wantReasons(logs, reasons{status.Running: 5, status.Deferred: 1})
	w.wantPages(nil)

	w.hosts[late].boot()
	w.run(time.Minute)
	w.wantReasons(logs, reasons{status.Running: 6})
}

func TestEachCordonedNodeThatARevisionKillsStaysCharged(t *testing.T) {
	w, nodes := running(t, 3, agent)
	for _, node := range nodes {
		w.put(keys.Taint(node, keys.Cordoned), "")
	}
	for _, version := range []string{"fatal1", "fatal2", "fatal3"} {
		w.deploy(logs, version)
		w.run(time.Minute)
	}
	w.wantAt("1", nodes[1:]...)
}

func TestChargesStopAtWhatFitsInATransaction(t *testing.T) {
	w := newWorld(t)
	for i := range 500 {
		node := types.NodeName(fmt.Sprintf("%0240d", i))
		w.label("role=web", node)
		w.put(keys.Intents.Pod(node, "app"), manifest("old"))
		w.put(keys.PodLabels.Pod(node, "app"), "daemon_set_id=logs")
		w.put(keys.Realities.Pod(node, "app"), manifest("old"))
		w.put(keys.P2Health(node, "app"), `{"Status":"critical"}`)
	}
	w.deploy(logs, "2")
	w.settle()
	if st, size := w.status(logs), len(w.store[keys.State(logs)].Value); st.Charged != 409 || st.Reasons[status.Waiting] != 91 || size > 101<<10 {
		t.Errorf("%d pods are charged in %d bytes, and the reasons are %v", st.Charged, size, st.Reasons)
	}
}

// A farm of format 1 drops the fields that it does not know.
func TestChargesAreSeededFromARolloutOfFormat1(t *testing.T) {
	w, nodes := running(t, 5, agent)
	w.hosts["n05"].die()
	w.deploy(logs, "crash")
	w.run(time.Minute)
	state := w.sets[logs].stored.State
	state.Rollout.Opened, state.Rollout.Given, state.Rollout.Charged = time.Time{}, nil, nil
	w.put(keys.State(logs), string(status.Encode(state)))
	w.failOver()
	w.run(time.Hour)
	w.wantAt("1", nodes[1:]...)
	w.wantReasons(logs, reasons{status.Unhealthy: 1, status.Waiting: 3, status.Deferred: 1})
}

func TestASetWhoseStateIsLostFreezesAndPages(t *testing.T) {
	for name, spoil := range map[string]func(*world){
		"deleted":    func(w *world) { w.del(keys.State(logs)) },
		"unreadable": func(w *world) { w.put(keys.State(logs), "{oops") },
		"emptied":    func(w *world) { w.put(keys.State(logs), "null") },
		"its folder": func(w *world) { w.commit(kv.Op{Verb: kv.DeleteTree, Key: keys.History(logs)}) },
	} {
		for _, way := range []string{"put back", "reset"} {
			t.Run(name+", "+way, func(t *testing.T) {
				w, _ := running(t, 3, agent)
				w.deploy(logs, "fatal")
				w.run(time.Minute)
				saved := w.store[keys.State(logs)]
				spoil(w)
				for range 2 {
					w.failOver()
					w.run(time.Hour)
					w.wantState(logs, status.Frozen)
				}
				w.wantPages(map[string]int{"state_lost ds/logs": 1})
				w.wantProblem(logs, "state_lost", "consul kv put dsfarm/approvals/daemon_sets/logs reset")

				if way == "reset" {
					w.put(keys.Approval(logs), "reset")
				} else {
					w.put(saved.Key, string(saved.Value))
					w.sets.Wake(logs)
				}
				w.run(time.Hour)
				w.wantAt("fatal", "n01")
				w.wantOpen("rollout_stalled ds/logs")
			})
		}
	}
}

func TestWithNoTraceOfAStateASilencedNodeIsStillCharged(t *testing.T) {
	w, _ := running(t, 3, agent)
	w.deploy(logs, "fatal")
	w.run(time.Minute)
	w.commit(kv.Op{Verb: kv.DeleteTree, Key: string(keys.Revisions)}, kv.Op{Verb: kv.DeleteTree, Key: string(keys.Statuses)})
	w.failOver()
	w.run(time.Hour)
	w.wantAt("fatal", "n01")
}

func TestARollbackThatLosesItsManifestDoesNotGoForwardAgain(t *testing.T) {
	w, nodes := running(t, 3, agent)
	w.deploy(logs, "bad", "timeout: 1m", "rollout: {auto_rollback: true}")
	w.run(5 * time.Minute)
	w.del(keys.Manifest(logs, w.status(logs).LastGood))
	w.failOver()
	w.run(time.Minute)
	w.wantAt("1", nodes...)
	w.wantState(logs, status.Frozen)
}

func TestHowLongANodeHasBeenDownSurvivesAFailover(t *testing.T) {
	bothRunners(t, func(t *testing.T, r runner) {
		w, nodes := running(t, 13, r)
		var labels []string
		for _, node := range nodes[:12] {
			w.hosts[node].die()
			labels = append(labels, keys.NodeLabels.Node(node))
		}
		w.run(time.Hour)
		w.failOver()
		w.del(labels...)
		w.run(time.Minute)
		w.wantAt("1", nodes[12])
		w.wantPages(nil)

		w.hosts["n01"].boot()
		w.run(tick)
		if w.store[keys.Downs.Node("n01")].Exists() {
			t.Error("a node that is back is still noted as down")
		}
	})
}

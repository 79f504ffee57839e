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

func replicas(n int) string { return fmt.Sprint("replicas_desired: ", n) }

// replicated returns a world in which rc/app has converged on some of n hosts.
func replicated(t *testing.T, desired, n int, lines ...string) (*world, []types.NodeName) {
	t.Helper()
	w := newWorld(t)
	nodes := w.addHosts(n, agent)
	w.deploy(app, "1", append(lines, replicas(desired))...)
	w.run(time.Minute)
	w.wantAt("1", nodes[:desired]...)
	w.wantState(app, status.Converged)
	return w, nodes
}

func TestScaleDownOrderAndExemptionFromTheGuard(t *testing.T) {
	const static = "allocation_strategy: static_strategy"
	w, nodes := replicated(t, 20, 22, static)
	w.label("role=db", "n02")
	w.hosts["n03"].sick = true
	w.run(time.Minute)
	w.wantOpen("replica_stranded rc/app")

	var order []types.NodeName
	w.onStep = func(_ types.SetRef, _ *plan.Plan, step plan.Step) { order = append(order, step.Node) }
	w.deploy(app, "1", static, replicas(2))
	w.run(time.Minute)
	if got := fmt.Sprint(order[:4]); got != "[n02 n03 n20 n19]" {
		t.Errorf("scaled down in the order %s", got)
	}
	w.wantAt("1", nodes[0], nodes[3])
	w.wantOpen()
}

func TestNoReplicasDesiredIsInvalidAndKeepsThePods(t *testing.T) {
	w, nodes := replicated(t, 2, 3)
	w.deploy(app, "1")
	w.run(time.Hour)
	w.wantAt("1", nodes[:2]...)
	w.wantProblem(app, "invalid_spec", "replicas_desired is missing")
}

func TestTooFewNodesPlacesWhatFitsAndPages(t *testing.T) {
	w, nodes := replicated(t, 2, 2)
	w.deploy(app, "1", replicas(3))
	w.step(time.Second)
	w.wantPages(nil) // a node may be about to be labelled
	w.run(time.Minute)
	w.wantOpen("not_enough_nodes rc/app")
	nodes = append(nodes, w.addHosts(1, agent)...)
	w.run(time.Minute)
	w.wantAt("1", nodes...)
	w.wantOpen()
}

func TestReplicasMoveWithoutTheAvailableCountDropping(t *testing.T) {
	for name, cause := range map[string]func(*world){
		"draining":   func(w *world) { w.put(keys.Taint("n01", keys.Draining), "") },
		"ineligible": func(w *world) { w.label("role=db", "n01") },
		"deleted":    func(w *world) { w.del(keys.NodeLabels.Node("n01")) },
	} {
		t.Run(name, func(t *testing.T) {
			w, _ := replicated(t, 2, 4)
			w.hosts["n03"].sick = true
			cause(w)
			for i := range 24 {
				w.run(tick)
				if w.status(app).Available < 2 {
					t.Fatalf("the available count dropped:\n%s", status.Encode(w.status(app)))
				}
				w.hosts["n03"].sick = i < 12
			}
			w.wantAt("1", "n02", "n03")
			w.wantPages(nil)
		})
	}
}

func TestAReplicaLeavesADeadNodeAfterReplaceAfter(t *testing.T) {
	w, _ := replicated(t, 2, 2)
	w.hosts["n01"].die()
	w.run(4 * time.Minute)
	w.wantPages(nil)
	w.run(2 * time.Minute)
	w.failOver()
	w.run(6 * time.Minute)
	w.wantPages(map[string]int{"not_enough_nodes rc/app": 1})
	w.addHosts(1, agent)
	w.run(time.Minute)
	w.wantAt("1", "n02", "n03")
	w.wantOpen()
}

func TestASelectorTypoRemovesNoReplica(t *testing.T) {
	w, nodes := replicated(t, 2, 3)
	w.label("role=wbe", nodes...)
	w.run(time.Hour)
	w.wantAt("1", nodes[:2]...)
	w.wantOpen("replica_stranded rc/app")
}

func TestReplicasRollWithinTheBudget(t *testing.T) {
	w, nodes := replicated(t, 3, 20)
	w.deploy(app, "bad", replicas(3))
	w.run(time.Minute)
	w.wantAt("bad", "n01")
	w.deploy(app, "3", replicas(3))
	w.run(time.Minute)
	w.wantAt("3", nodes[:3]...)
}

func TestPodLabelsFollowTheSpecAndOthersStay(t *testing.T) {
	w, _ := replicated(t, 1, 1, "pod_labels: {tier: front, team: shop}")
	key := keys.PodLabels.Pod("n01", "app")
	want := func(value string) {
		t.Helper()
		w.run(time.Minute)
		if string(w.store[key].Value) != value {
			t.Fatalf("the pod's labels are %s, want %s", w.store[key].Value, value)
		}
	}
	want(`{"pod_id":"app","replication_controller_id":"app","team":"shop","tier":"front"}`)
	w.put(key, `{"note":"x","pod_id":"app","replication_controller_id":"app","team":"shop","tier":"front"}`)
	w.deploy(app, "1", replicas(1), "pod_labels: {tier: back}")
	want(`{"note":"x","pod_id":"app","replication_controller_id":"app","tier":"back"}`)
	w.del(keys.Spec(app))
	want(`{"note":"x"}`)
}

func TestADaemonPodGetsTheLastRoomBeforeAReplica(t *testing.T) {
	w := newWorld(t)
	w.addHosts(2, agent)
	w.put(keys.Spec(app), "replicas_desired: 1\nnode_selector: role=web\nmanifest: {id: app, ports: [80]}")
	w.put(keys.Spec(logs), "node_name: n01\nmanifest: {id: daemon, ports: [80]}")
	w.pass(app)
	w.wantAt("", "n02")
}

func TestControllersSkipEachOtherButContendWithDaemonSets(t *testing.T) {
	w, _ := replicated(t, 1, 3)
	other := rc("other")
	w.deploy(other, "2", replicas(1))
	w.run(time.Minute)
	w.wantAt("2", "n02")
	w.wantPages(nil)

	intent := w.store[keys.Intents.Pod("n01", "app")]
	w.del(keys.Spec(other))
	w.run(time.Minute)
	w.deploy(logs, "1")
	w.run(time.Minute)
	w.wantOpen("contention ds/logs rc/app")
	w.deploy(app, "1", replicas(0))
	w.run(time.Minute)
	if w.owner("n01") != logs || w.store[intent.Key].ModifyIndex != intent.ModifyIndex {
		t.Errorf("the pod did not pass in place: its owner is %s", w.owner("n01"))
	}
}

func TestAControllersHoldOutlivesFailoversAndDips(t *testing.T) {
	w, nodes := replicated(t, 3, 6, "max_removals: 2")
	w.label("role=db", nodes[:3]...)
	w.run(time.Hour)
	w.wantOpen("removals_held rc/app")

	w.failOver()
	w.run(time.Minute)
	// The successors recover one by one, so their predecessors fall due that way.
	for _, node := range nodes[3:] {
		w.hosts[node].sick = true
	}
	for _, node := range nodes[3:] {
		w.run(time.Minute)
		w.hosts[node].sick = false
	}
	w.run(time.Hour)
	w.wantAt("1", nodes...)
	w.wantPages(map[string]int{"removals_held rc/app": 1})

	w.put(keys.Approval(app), "3")
	w.run(time.Minute)
	w.wantAt("1", nodes[3:]...)
	w.wantOpen()
}

func TestAFailoverReopensNoStrandedAlertAndHurriesNoMove(t *testing.T) {
	w, _ := replicated(t, 1, 1, "removal_grace: 1m")
	w.label("role=db", "n01")
	w.run(2 * time.Minute)
	w.failOver()
	w.run(2 * time.Minute)
	w.wantPages(map[string]int{"replica_stranded rc/app": 1})

	w, _ = replicated(t, 2, 2)
	w.hosts["n01"].die()
	w.run(6 * time.Minute)
	w.hosts["n02"].die()
	w.failOver()
	w.addHosts(2, agent)
	w.run(time.Minute)
	w.wantAt("1", "n01", "n02", "n03")
}

// Scaling down picks the unhealthy first, and so the replica just updated.
func TestAReplicaStaysChargedUntilItIsGone(t *testing.T) {
	w, _ := replicated(t, 3, 3)
	w.lag = time.Minute
	w.deploy(app, "bad", replicas(2))
	w.run(30 * time.Second)
	w.wantAt("bad", "n01")
}

func TestAHeldReplicaThatTheRolloutBrokeGetsTheNextRevision(t *testing.T) {
	w, _ := replicated(t, 2, 3, "max_removals: 0")
	w.deploy(app, "fatal", replicas(2), "max_removals: 0")
	w.run(10 * time.Minute)
	w.deploy(app, "3", replicas(2), "max_removals: 0", "rollout: {paused: true}")
	w.run(time.Minute)
	w.wantProblem(app, "removals_held", "1 pod would be removed")
	w.wantAt("3")

	w.deploy(app, "3", replicas(2), "max_removals: 0")
	w.run(time.Minute)
	w.wantAt("3", "n01", "n03")
	w.wantProblem(app, "removals_held", "1 pod would be removed")
	if pages := w.pages["removals_held rc/app"]; pages != 1 {
		t.Errorf("the hold paged %d times", pages)
	}
}

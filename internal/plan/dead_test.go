package plan_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/dsfarm/dsfarm/internal/plan"
	"github.com/dsfarm/dsfarm/internal/plan/upkeep"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/status"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// mostlyDead returns 12 live nodes that run a set beside 121 dead ones.
func mostlyDead(t *testing.T) (*world, []types.NodeName) {
	t.Helper()
	w, nodes := running(t, 133, agent)
	for _, node := range nodes[12:] {
		w.hosts[node].die()
	}
	w.run(time.Minute)
	return w, nodes[:12]
}

func TestPercentagesCountTheNodesThatAreUp(t *testing.T) {
	for rollout, want := range map[string]int{"max_unavailable: 10%": 2, "max_unavailable: 100%, canary: 25%": 3} {
		w, live := mostlyDead(t)
		w.deploy(logs, "bad", "rollout: {"+rollout+"}")
		w.run(time.Minute)
		w.wantAt("bad", live[:want]...)
	}
}

func TestRemovalsOnLiveNodesAreJudgedAgainstPodsOnLiveNodes(t *testing.T) {
	w, live := mostlyDead(t)
	w.label("role=wbe", live...)
	w.run(time.Minute)
	w.wantReasons(logs, map[status.Reason]int{status.RemovalHeld: 12, status.NotReady: 121})
	w.wantOpen("removals_held ds/logs")
}

func TestDeletingTheLabelsOfDeadNodesPagesNobody(t *testing.T) {
	w, nodes := running(t, 24, agent)
	for _, node := range nodes[4:] {
		w.hosts[node].die()
		w.del(keys.NodeLabels.Node(node))
	}
	w.run(time.Minute)
	w.wantProblem(logs, "removals_held", "Nobody is paged")
	w.run(10 * time.Minute)
	w.wantAt("1", nodes[:4]...)
	w.wantPages(map[string]int{})
}

func TestAHeldNodeThatComesBackIsPagedFor(t *testing.T) {
	w, _ := running(t, 3, agent, "max_removals: 0")
	w.hosts["n03"].die()
	w.del(keys.NodeLabels.Node("n03"))
	w.run(time.Minute)
	w.hosts["n03"].boot()
	w.run(time.Minute)
	w.wantOpen("removals_held ds/logs")
}

// The trees of a view catch up one by one, in any order.
func TestADeletedNodeStaysDeletedWhateverTheViewHearsFirst(t *testing.T) {
	trees := []keys.Tree{keys.NodeLabels, keys.Nodes, keys.Intents, keys.PodLabels, keys.Realities, keys.Healths, keys.Downs}
	for last := range trees {
		t.Run(fmt.Sprint(trees[last], " last"), func(t *testing.T) {
			w, _ := running(t, 3, agent, "max_removals: 0")
			w.hosts["n03"].die()
			w.run(time.Minute)
			w.stale = true
			w.onStep = func(_ types.SetRef, _ *plan.Plan, step plan.Step) { t.Errorf("%s was %s", step.Node, step.Action) }
			w.commit(append(upkeep.Forget(w.state.Node("n03")), upkeep.NoteForgotten(w.state.Entry(keys.Forgotten), []types.NodeName{"n03"}, nil))...)
			for i, tree := range trees {
				if i != last {
					w.catchUp(string(tree))
				}
			}
			w.run(time.Minute)
			w.stale = false
			w.catchUp("")
			w.run(time.Minute)
			if node := w.state.Node("n03"); !node.Empty() {
				t.Errorf("there is still %+v", node)
			}
			w.wantPages(map[string]int{})
		})
	}
}

func TestANodeThatWasDeadAlreadyRollsNothingBack(t *testing.T) {
	w, nodes := running(t, 6, agent)
	w.hosts["n06"].frozen = true // its lock has yet to end
	w.deploy(logs, "2", "timeout: 1m", "rollout: {max_unavailable: 6, auto_rollback: true}")
	w.run(15 * time.Second)
	w.hosts["n06"].die()
	w.run(20 * time.Minute)
	w.failOver()
	w.run(time.Minute)
	w.wantAt("2", nodes...)
	w.wantPages(map[string]int{"rollout_stalled ds/logs": 1})
}

func TestARevisionThatKillsHostsBeforeTheyReportIsStillRolledBack(t *testing.T) {
	w, _ := running(t, 3, agent)
	w.deploy(logs, "crash", "timeout: 1m", "rollout: {auto_rollback: true}")
	w.run(2 * time.Minute)
	w.wantState(logs, status.RolledBack)
}

func TestAReplicaGoesToANodeThatNeverReportedOnlyAsALastResort(t *testing.T) {
	w := newWorld(t)
	nodes := w.addHosts(2, agent)
	w.label("role=web", "Web1", "Web2")
	w.deploy(app, "1", "replicas_desired: 2")
	w.run(time.Minute)
	w.wantAt("1", nodes...)

	w.deploy(app, "1", "replicas_desired: 3")
	w.run(6 * time.Minute)
	w.wantPreviewsToAgree()
	w.wantOpen("not_enough_nodes rc/app")
	if w.owner("Web1") != app || w.owner("Web2") == app {
		t.Fatalf("the third replica is not on Web1 alone")
	}
	nodes = append(nodes, w.addHosts(1, agent)...)
	w.run(time.Minute)
	w.wantState(app, status.Converged)
	if w.owner("Web1") == app || w.owner(nodes[2]) != app {
		t.Errorf("the replica has not moved to the live node")
	}
}

package plan_test

import (
	"testing"
	"time"

	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/nodeinfo"
	"github.com/dsfarm/dsfarm/internal/store/status"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// suspend has agents stop their pods for a day. The farm sees the report first.
func (w *world) suspend(nodes ...types.NodeName) {
	for _, node := range nodes {
		h := w.hosts[node]
		h.frozen = true
		if h.runs != "" {
			w.put(keys.Healths.Pod(node, "app"), string(status.Encode(nodeinfo.Health{Status: nodeinfo.Unknown, Suspended: true})))
		}
		w.run(time.Second)
		h.record.Suspensions = []nodeinfo.Suspension{{Until: w.now.Add(24 * time.Hour), Reason: "disk swap"}}
		h.boot()
	}
}

func (w *world) unsuspend(nodes ...types.NodeName) {
	for _, node := range nodes {
		h := w.hosts[node]
		h.frozen, h.record.Suspensions = false, nil
		h.boot()
	}
}

func TestSuspendedPodsGetNoUpdateAndCostNoBudget(t *testing.T) {
	w, nodes := running(t, 6, agent)
	w.suspend("n05", "n06")
	w.watchBudget(1)
	w.deploy(logs, "2")
	w.run(15 * time.Second)
	w.suspend("n01") // it has passed, in a rollout that is still open
	w.run(30 * time.Minute)
	w.failOver()
	w.run(30 * time.Minute)
	w.wantAt("2", nodes[:4]...)
	w.wantReasons(logs, reasons{status.Running: 3, status.Suspended: 3})
	w.wantProblem(logs, status.Suspended, "(disk swap)")
	w.wantState(logs, status.Converged)

	w.suspend(nodes[1:4]...)
	w.run(time.Hour)
	w.wantState(logs, status.Degraded)

	w.unsuspend(nodes...)
	w.run(5 * time.Minute)
	w.wantAt("2", nodes...)
	w.wantReasons(logs, reasons{status.Running: 6})
	w.wantPages(nil)
}

func TestSuspendingAPodThatARolloutBrokeFreesNoBudget(t *testing.T) {
	w, _ := running(t, 4, agent)
	w.deploy(logs, "bad")
	w.run(time.Minute)
	w.suspend("n01")
	w.run(time.Hour)
	w.wantAt("bad", "n01")
	w.wantState(logs, status.Progressing)
	w.wantPages(nil)

	w.unsuspend("n01")
	w.run(time.Hour)
	w.wantAt("bad", "n01")
	w.wantOpen("rollout_stalled ds/logs")
}

func TestAReplicaNeitherLeavesASuspendedNodeNorComesToOne(t *testing.T) {
	w := newWorld(t)
	w.addHosts(3, agent)
	app := rc("app")
	w.deploy(app, "1", "replicas_desired: 1")
	w.run(time.Minute)
	w.suspend("n01", "n02")
	w.hosts["n01"].die()
	w.run(time.Hour)
	w.wantAt("1", "n01")

	w.deploy(app, "1", "replicas_desired: 2")
	w.run(time.Minute)
	w.wantAt("1", "n01", "n03")
	w.wantReasons(app, reasons{status.Running: 1, status.Suspended: 2})
	w.wantPages(nil)

	w.unsuspend("n02")
	w.run(24 * time.Hour)
	w.wantAt("1", "n02", "n03")
}

func TestAnOrderThatNoAgentObeysChangesNothing(t *testing.T) {
	bothRunners(t, func(t *testing.T, r runner) {
		w := newWorld(t)
		nodes := w.addHosts(2, r)
		w.put(keys.Taint("n01", "orders/suspend"), w.now.Add(time.Hour).Format(time.RFC3339))
		w.deploy(logs, "1")
		w.run(time.Minute)
		w.wantAt("1", nodes...)
		w.wantReasons(logs, reasons{status.Running: 2})
	})
}

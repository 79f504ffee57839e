package plan_test

import (
	"testing"
	"time"

	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/status"
	"github.com/dsfarm/dsfarm/pkg/types"
)

func TestACanaryThatKillsItsHostIsNotPromoted(t *testing.T) {
	for name, old := range map[string]bool{"agent": false, "older agent": true} {
		t.Run(name, func(t *testing.T) {
			w, _ := running(t, 4, agent)
			canary := w.hosts["n01"]
			canary.oldAgent = old
			w.deploy(logs, "2", "rollout: {canary: 1}")
			w.step(3 * time.Second)
			canary.frozen = true
			w.run(20 * time.Second)
			canary.die()
			w.run(time.Hour)
			w.wantAt("2", "n01")
		})
	}
}

func TestAnOlderAgentProvesItselfByKeepingItsLock(t *testing.T) {
	w, nodes := running(t, 2, agent)
	w.hosts["n01"].oldAgent = true
	w.deploy(logs, "2")
	w.run(30 * time.Second)
	w.wantAt("2", "n01")
	w.run(5 * time.Second)
	w.wantAt("2", nodes...)
}

// crashEvery has the pods of some hosts restart, a number of times.
func (w *world) crashEvery(d time.Duration, times int, nodes ...types.NodeName) {
	for range times {
		w.run(d)
		for _, node := range nodes {
			w.hosts[node].restarts++
		}
	}
	w.run(tick)
}

func TestASecondRestartFailsAPodWhileItsRolloutIsOpen(t *testing.T) {
	w, nodes := running(t, 30, agent)
	good := w.status(logs).LastGood
	w.deploy(logs, "2", "rollout: {max_unavailable: 1}")
	w.crashEvery(65*time.Second, 2, "n01")
	w.run(time.Hour)
	w.wantProblem(logs, status.Unhealthy, "n01: the pod has restarted 2 times")
	w.wantOpen("rollout_stalled ds/logs")
	if st := w.status(logs); st.LastGood != good || st.Updated == len(nodes) {
		t.Errorf("the rollout went on: %+v", st)
	}
}

func TestCrashLoopsPageWhenTheyPassTheBudgetOrTakeEveryPod(t *testing.T) {
	for name, c := range map[string]struct {
		ref           types.SetRef
		line          string
		nodes, looped int
		pages         bool
	}{
		"one replica":        {app, "replicas_desired: 1", 3, 1, true},
		"no limit":           {logs, "rollout: {max_unavailable: 100%}", 3, 3, true},
		"more than a budget": {logs, "", 5, 2, true},
		"within the budget":  {logs, "", 5, 1, false},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			nodes := w.addHosts(c.nodes, agent)
			w.deploy(c.ref, "1", c.line)
			w.crashEvery(65*time.Second, 3, nodes[:c.looped]...)
			if !c.pages {
				w.wantPages(map[string]int{})
				return
			}
			w.wantState(c.ref, status.Degraded)
			w.wantPreviewsToAgree()
			w.failOver()
			w.run(time.Minute)
			w.wantOpen("crash_looping " + c.ref.String())
			w.run(15 * time.Minute)
			w.wantOpen()
			w.wantState(c.ref, status.Converged)
			w.wantPages(map[string]int{"crash_looping " + c.ref.String(): 1})
		})
	}
}

func TestRestartsThatAreFarApartAreNoLoop(t *testing.T) {
	w, nodes := running(t, 1, agent)
	w.crashEvery(8*time.Minute, 6, nodes...)
	w.wantPages(map[string]int{})
}

func TestASetWithNothingAvailableIsDegradedAndPages(t *testing.T) {
	for name, c := range map[string]struct {
		spoil func(*world, []types.NodeName)
		pages bool
	}{
		"every pod fails": {pages: true, spoil: func(w *world, nodes []types.NodeName) {
			w.deploy(logs, "1", "rollout: {max_unavailable: 100%}")
			w.run(time.Minute)
			for _, node := range nodes {
				w.hosts[node].sick = true
			}
		}},
		"it fits nowhere": {pages: true, spoil: func(w *world, _ []types.NodeName) {
			w.put(keys.Spec(logs), "node_selector: role=web\nmanifest: {id: app, resource_limits: {cgroup: {memory: 2G}}}")
		}},
		"every node is cordoned": {spoil: func(w *world, nodes []types.NodeName) {
			for _, node := range nodes {
				w.put(keys.Taint(node, keys.Cordoned), "")
			}
			w.deploy(logs, "1")
		}},
		"every agent is dead": {spoil: func(w *world, nodes []types.NodeName) {
			w.deploy(logs, "1")
			w.run(time.Minute)
			for _, node := range nodes {
				w.hosts[node].die()
			}
		}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			c.spoil(w, w.addHosts(2, agent))
			w.run(time.Minute)
			w.wantState(logs, status.Degraded)
			w.wantOpen()
			w.run(10 * time.Minute)
			w.failOver()
			w.run(time.Minute)
			if c.pages {
				w.wantOpen("pods_unavailable ds/logs")
				w.wantPages(map[string]int{"pods_unavailable ds/logs": 1})
			} else {
				w.wantPages(map[string]int{})
			}
		})
	}
}

func TestOneFailedPodOutsideARolloutDegradesTheSet(t *testing.T) {
	w, _ := running(t, 3, agent)
	w.hosts["n02"].sick = true
	w.run(time.Minute)
	w.wantState(logs, status.Degraded)
	w.put(keys.Taint("n02", keys.Cordoned), "")
	w.run(tick)
	w.wantState(logs, status.Converged)
}

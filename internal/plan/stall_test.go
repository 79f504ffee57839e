package plan_test

import (
	"strings"
	"testing"
	"time"

	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/nodeinfo"
	"github.com/dsfarm/dsfarm/internal/store/status"
	"github.com/dsfarm/dsfarm/pkg/types"
)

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

package plan_test

import (
	"testing"
	"time"

	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/status"
)

func launching(launchable string) string {
	return "node_selector: role=web\nmanifest: {id: app, config: {version: 2}, launchables: {main: {launchable_type: " + launchable + "}}}"
}

func TestAnAgentThatLacksAFeatureKeepsItsOldPod(t *testing.T) {
	w, _ := running(t, 30, agent)
	upgraded := `{"features": ["docker", "exec"], "conditions": [{"type": "Ready", "status": true}]}`
	w.put(keys.Nodes.Node("n30"), upgraded)
	old := w.store[keys.Intents.Pod("n01", "app")]
	w.put(keys.Spec(logs), launching("docker, image: {name: app}"))
	w.run(time.Hour)
	w.wantReasons(logs, map[status.Reason]int{status.Unsupported: 29, status.Running: 1})
	w.wantProblem(logs, status.Unsupported, "n01: the old revision stays: the manifest needs docker, which the node's agent lacks")
	w.wantOpen("rollout_stalled ds/logs")
	if w.store[old.Key].ModifyIndex != old.ModifyIndex {
		t.Error("the old agent's intent was rewritten")
	}

	w.put(keys.Nodes.Node("n01"), upgraded)
	w.run(time.Minute)
	w.wantReasons(logs, map[status.Reason]int{status.Unsupported: 28, status.Running: 2})
}

func TestAPreparerGetsNoExecLaunchable(t *testing.T) {
	w, _ := running(t, 1, preparer)
	w.label("role=web", "fresh", "prepared")
	w.put(keys.Intents.Pod("prepared", keys.PreparerPod), "id: p2-preparer")
	w.put(keys.Spec(logs), launching("exec, command: [sleep, '1']"))
	w.run(time.Minute)
	w.wantReasons(logs, map[status.Reason]int{status.Unsupported: 2, status.Starting: 1})
	w.wantProblem(logs, status.Unsupported, "needs exec, which a node without dsfarm's agent lacks")
	if w.owner("prepared") == logs || w.owner("fresh") != logs {
		t.Errorf("the preparer's node has owner %v, and the one whose agent may yet start %v", w.owner("prepared"), w.owner("fresh"))
	}

	w.put(keys.Spec(logs), launching("docker, image: {name: app}"))
	w.run(time.Minute)
	if w.owner("prepared") != logs {
		t.Error("a preparer runs docker launchables, but its node has no pod")
	}
}

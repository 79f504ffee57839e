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

func TestAFrozenSetChangesNoPodAndStillPages(t *testing.T) {
	w, nodes := running(t, 6, agent)
	w.put(keys.Freeze(logs), "an audit\n")
	before := w.intentIndexes(nodes)
	w.deploy(logs, "2")
	w.label("role=db", "n01")
	w.put(keys.Spec(audit), "node_selector: role=db\nmanifest: "+manifest("3"))
	w.addHosts(1, agent)
	w.run(time.Minute)
	w.failOver()
	w.run(time.Hour)
	w.wantState(logs, status.Frozen)
	w.wantProblem(logs, "frozen", "an audit")
	w.wantAt("", nodes...)
	w.wantPreviewsToAgree()
	if w.intentIndexes(nodes) != before || w.owner("n01") != logs {
		t.Error("a pod has changed")
	}
	for _, name := range nodes {
		w.hosts[name].sick = true
	}
	w.run(time.Hour)
	w.wantProblem(logs, "pods_unavailable", "")

	for _, name := range nodes {
		w.hosts[name].sick = false
	}
	w.del(keys.Freeze(logs))
	w.run(10 * time.Minute)
	w.wantAt("2", "n02", "n03", "n04", "n05", "n06", "n07")
	w.wantAt("3", "n01")
}

func TestAFreezeOutlastsTheSpec(t *testing.T) {
	w, nodes := running(t, 3, agent)
	w.put(keys.Freeze(logs), "")
	w.del(keys.Spec(logs))
	w.run(time.Hour)
	w.wantAt("1", nodes...)
	w.del(keys.Freeze(logs))
	w.run(time.Minute)
	w.wantAt("")
}

func (w *world) restarted(name string) (nodes string) {
	for _, h := range []types.NodeName{"n01", "n02", "n03", "n04", "n05"} {
		if strings.Contains(string(w.store[keys.Intents.Pod(h, "app")].Value), `"restart":"`+name+`"`) {
			nodes += string(h) + " "
		}
	}
	return nodes
}

func TestARestartKeepsToTheBudgetAndHappensOnce(t *testing.T) {
	w, nodes := running(t, 5, agent)
	for _, name := range nodes[:4] { // the last has an older agent
		w.hosts[name].record.Features = []types.Feature{nodeinfo.FeatureRestart}
		w.hosts[name].boot()
	}
	w.hosts["n02"].frozen = true
	w.put(keys.Restart(logs), "monday\n")
	w.run(5 * time.Minute)
	w.failOver()
	w.run(20 * time.Minute)
	w.wantOpen("rollout_stalled ds/logs")
	if got := w.restarted("monday"); got != "n01 n02 " {
		t.Fatalf("past a pod that did not come back, it has restarted %s", got)
	}
	w.hosts["n02"].frozen = false
	w.run(5 * time.Minute)
	w.wantState(logs, status.Converged)
	if got := w.restarted("monday"); got != "n01 n02 n03 n04 " || w.store[keys.Restart(logs)].Exists() {
		t.Fatalf("it has restarted %s, and the order is %q", got, w.store[keys.Restart(logs)].Value)
	}

	before := w.intentIndexes(nodes)
	for _, order := range []string{"monday", "Tue Jan 1 00:00:00 UTC 2030"} {
		w.put(keys.Restart(logs), order)
		w.run(time.Minute)
	}
	w.wantProblem(logs, status.InvalidApproval, "restarts nothing")
	if w.intentIndexes(nodes) != before {
		t.Error("an old or unreadable order has restarted a pod")
	}
	w.label("role=web,az=b", "n03")
	w.put(keys.Restart(logs), "friday az=b")
	w.run(time.Minute)
	if got := w.restarted("friday"); got != "n03 " {
		t.Errorf("with a selector, it has restarted %s", got)
	}
}

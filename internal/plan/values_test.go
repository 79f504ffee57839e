package plan_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/status"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// varied returns a settled set on six nodes, of which the last two are big.
func varied(t *testing.T, wish variedWish) (*world, []types.NodeName) {
	w := newWorld(t)
	nodes := w.addHosts(6, agent)
	for _, name := range nodes {
		w.hosts[name].record.Features = []types.Feature{"pod/files", "pod/lookups", "pod/secrets"}
		w.hosts[name].boot()
	}
	w.label("role=web,az=a", nodes[:4]...)
	w.label("role=web,az=a,size=big", nodes[4:]...)
	wish.manual = false
	w.put(keys.Spec(logs), wish.spec())
	w.run(2 * time.Minute)
	w.wantState(logs, status.Converged)
	return w, nodes
}

func (w *world) intentIndexes(nodes []types.NodeName) (text string) {
	for _, name := range nodes {
		text += fmt.Sprint(w.store[keys.Intents.Pod(name, "app")].ModifyIndex, " ")
	}
	return text
}

func TestAnOverrideHasItsCanaryAmongItsOwnNodes(t *testing.T) {
	wish := variedWish{version: "1", big: "big1", budget: 3, canary: 1, manual: true}
	w, nodes := varied(t, wish)
	small := w.intentIndexes(nodes[:4])
	wish.big = "big2"
	w.put(keys.Spec(logs), wish.spec())
	w.run(time.Hour)
	w.wantAt("big2", "n05")
	w.wantProblem(logs, status.AwaitsPromotion, "available on 1 node")
	w.put(keys.Approval(logs), "promote")
	w.run(time.Minute)
	w.wantAt("big2", "n05", "n06")
	w.wantState(logs, status.Converged)
	if w.intentIndexes(nodes[:4]) != small {
		t.Error("a node that the override does not match was updated")
	}
}

func TestABadValueCostsOneNodeAndPages(t *testing.T) {
	for name, change := range map[string]func(w *world, nodes []types.NodeName, value string){
		"secret": func(w *world, _ []types.NodeName, value string) { w.secret = value },
		"label":  func(w *world, nodes []types.NodeName, value string) { w.label("role=web,az="+value, nodes...) },
	} {
		t.Run(name, func(t *testing.T) {
			w, nodes := varied(t, variedWish{version: "1", budget: 3, canary: 1, rollback: true})
			change(w, nodes, "bad")
			w.run(time.Hour)
			w.wantReasons(logs, map[status.Reason]int{status.Unhealthy: 1, status.Waiting: 5})
			w.wantOpen("rollout_stalled ds/logs")
			w.wantProblem(logs, "rollout_stalled", "mend that value")

			change(w, nodes, "good")
			w.run(2 * time.Minute)
			w.wantState(logs, status.Converged)
			w.wantOpen()
			if h := w.hosts["n06"]; h.secret != "good" && azIn(h.text) != "good" {
				t.Errorf("n06 runs %s with the secret %q", h.text, h.secret)
			}
		})
	}
}

func TestANodeThatLacksALabelKeepsItsPod(t *testing.T) {
	w, nodes := varied(t, variedWish{version: "1", budget: 1})
	before := w.intentIndexes(nodes)
	w.label("role=web", "n01")
	w.run(time.Minute)
	w.wantProblem(logs, status.MissingValue, "n01: the old revision stays: the manifest looks up the label az")
	w.label("role=web,az=a,rack=7", "n01")
	w.run(time.Minute)
	w.wantState(logs, status.Converged)
	if w.intentIndexes(nodes) != before {
		t.Error("an intent was rewritten, though no value that is looked up has changed")
	}
}

func TestARepairKeepsANodesOldValues(t *testing.T) {
	wish := variedWish{version: "1", budget: 1}
	w, _ := varied(t, wish)
	wish.paused = true
	w.put(keys.Spec(logs), wish.spec())
	w.label("role=web,az=b", "n01")
	w.secret = "new"
	w.run(time.Minute)
	w.del(keys.Intents.Pod("n01", "app"))
	w.run(time.Minute)
	if intent := string(w.store[keys.Intents.Pod("n01", "app")].Value); azIn(intent) != "a" || strings.Contains(intent, "turn") {
		t.Errorf("a paused set has written %s", intent)
	}
}

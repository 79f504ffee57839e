package plan_test

import (
	"slices"
	"testing"
	"time"

	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/status"
	"github.com/dsfarm/dsfarm/pkg/types"
)

func TestAHoldLastsUntilApprovedOrWhollyUndone(t *testing.T) {
	w, nodes := running(t, 20, agent)
	w.label("role=db", nodes[1:]...)
	w.run(time.Minute)
	w.wantOpen("removals_held ds/logs")
	w.wantProblem(logs, "removals_held", "consul kv put dsfarm/approvals/daemon_sets/logs 19")

	// Half way through putting the labels back, the rest must not go.
	w.label("role=web", nodes[:15]...)
	w.failOver()
	w.run(time.Hour)
	w.wantAt("1", nodes...)

	w.put(keys.Approval(logs), "2\r\n")
	w.run(time.Minute)
	w.wantReasons(logs, reasons{status.Running: 15, status.NotSelected: 2, status.RemovalHeld: 3})
	if w.store[keys.Approval(logs)].Exists() {
		t.Error("the approval was not used up")
	}

	w.label("role=web", nodes[17:]...)
	w.run(time.Minute)
	w.wantState(logs, status.Converged)
	w.wantOpen()
	w.wantPages(map[string]int{"removals_held ds/logs": 1})
}

func TestRemovalsOneByOneAreHeldAfterTheTenth(t *testing.T) {
	w, nodes := running(t, 20, agent)
	for _, node := range nodes[:12] {
		w.label("role=db", node)
		w.run(tick)
		w.failOver()
	}
	w.run(time.Hour)
	w.wantAt("1", nodes[10:]...)
}

func TestOldRemovalsAreForgotten(t *testing.T) {
	w, nodes := running(t, 20, agent)
	w.label("role=db", nodes[:10]...)
	w.run(11 * time.Minute)
	w.label("role=db", nodes[10:19]...)
	w.run(time.Minute)
	w.wantAt("1", nodes[19])
}

func TestRaisingMaxRemovalsLiftsAHold(t *testing.T) {
	w, nodes := running(t, 3, agent, "max_removals: 0")
	w.label("role=db", "n01")
	w.run(time.Minute)
	w.wantState(logs, status.Held)
	w.deploy(logs, "1", "max_removals: 1")
	w.run(time.Minute)
	w.wantAt("1", nodes[1:]...)
}

func TestALabelThatBlinksInsideTheGraceRemovesAndPagesNothing(t *testing.T) {
	w, nodes := running(t, 20, agent, "removal_grace: 1m")
	before := w.store[keys.Intents.Pod("n01", "app")].ModifyIndex
	w.label("role=db", nodes...)
	w.run(50 * time.Second)
	w.wantReasons(logs, reasons{status.Removing: 20})
	w.label("role=web", nodes...)
	w.run(time.Hour)
	if after := w.store[keys.Intents.Pod("n01", "app")].ModifyIndex; after != before {
		t.Errorf("the intent went from index %d to %d", before, after)
	}
	w.wantPages(nil)
}

func TestRetiredNodesAreExemptUnlessNoNodeIsLeft(t *testing.T) {
	for _, left := range []int{0, 1} {
		w, nodes := running(t, 12+left, agent)
		var labels []string
		for _, node := range nodes[:12] {
			w.hosts[node].die()
			labels = append(labels, keys.NodeLabels.Node(node))
		}
		w.run(11 * time.Minute)
		w.del(labels...)
		w.run(time.Minute)
		if left == 0 {
			w.wantAt("1", nodes...)
			w.wantProblem(logs, "removals_held", "labels/node/ is empty")
		} else {
			w.wantAt("1", nodes[12:]...)
		}
	}
}

func TestAnApprovalDoesNotWaitForNextMonthsAccident(t *testing.T) {
	w, nodes := running(t, 20, agent)
	w.put(keys.Approval(logs), "100")
	w.run(11 * time.Minute)
	w.label("role=db", nodes...)
	w.run(time.Minute)
	w.wantAt("1", nodes...)
}

func TestWhichDeletionsAreTakenAsMeant(t *testing.T) {
	a, b, c := ds("a"), ds("b"), ds("c")
	for name, test := range map[string]struct {
		act  func(*world)
		held []types.SetRef
	}{
		"one":               {act: func(w *world) { w.del(keys.Spec(a)) }},
		"two at once":       {func(w *world) { w.del(keys.Spec(a), keys.Spec(b)) }, []types.SetRef{a, b}},
		"unseen":            {func(w *world) { w.del(keys.Spec(a)); w.failOver() }, []types.SetRef{a}},
		"approved":          {act: func(w *world) { w.put(keys.Approval(a), "1"); w.del(keys.Spec(a)); w.failOver() }},
		"with no node left": {func(w *world) { w.del(keys.NodeLabels.Node("n01"), keys.Spec(a)) }, []types.SetRef{a, b, c}},
		"a third, on another farm": {func(w *world) {
			for _, ref := range []types.SetRef{a, b, c} {
				w.failOver()
				w.del(keys.Spec(ref))
				w.run(4 * time.Minute)
			}
		}, []types.SetRef{c}},
		"a third, later": {act: func(w *world) {
			for _, ref := range []types.SetRef{a, b, c} {
				w.del(keys.Spec(ref))
				w.run(6 * time.Minute)
			}
		}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.addHosts(1, agent)
			for _, ref := range []types.SetRef{a, b, c} {
				w.put(keys.Spec(ref), `{node_selector: "", manifest: {id: `+string(ref.ID)+"}}")
			}
			w.run(time.Minute)
			test.act(w)
			w.run(20 * time.Minute)
			var open []string
			for _, ref := range test.held {
				open = append(open, "removals_held "+ref.String())
			}
			w.wantOpen(open...)
			for _, ref := range []types.SetRef{a, b, c} {
				if got, want := w.state.OwnedCount(ref) == 1, w.state.Set(ref) != nil || slices.Contains(test.held, ref); got != want {
					t.Errorf("%s has its pod: %t; want %t", ref, got, want)
				}
			}
		})
	}
}

func TestBadValuesFreezeOnlyTheirOwn(t *testing.T) {
	w, nodes := running(t, 3, agent)
	w.label("{oops", "n01")
	w.put(keys.PodLabels.Pod("n02", "app"), "[oops")
	w.deploy(logs, "2")
	w.run(time.Minute)
	w.wantAt("1", nodes[:2]...)
	w.wantReasons(logs, reasons{status.InvalidLabels: 2, status.Running: 1})

	for spec, reason := range map[string]status.Reason{"": status.Empty, "node_selector: x\nmanifest: {id: other}": "invalid_spec"} {
		w.put(keys.Spec(logs), spec)
		w.run(time.Minute)
		w.wantAt("", nodes...)
		w.wantState(logs, status.Invalid)
		w.wantProblem(logs, reason, "consul kv put daemon_sets/logs")
	}
}

func TestABulkChangeThatArrivesInPartsIsJudgedWhole(t *testing.T) {
	w, nodes := running(t, 20, agent)
	w.lag = time.Minute
	w.label("role=db", nodes[:5]...)
	w.run(30 * time.Second)
	if !w.sets[logs].last.NeedsSync {
		t.Error("the plan does not ask for the view to be brought up to date")
	}
	w.label("role=db", nodes[5:]...)
	w.run(5 * time.Minute)
	w.wantAt("1", nodes...)
	w.wantState(logs, status.Held)
}

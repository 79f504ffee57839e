package plan_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dsfarm/dsfarm/internal/plan"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/nodeinfo"
	"github.com/dsfarm/dsfarm/internal/store/status"
	"github.com/dsfarm/dsfarm/pkg/types"
)

type reasons = map[status.Reason]int

var logs, audit, app = ds("logs"), ds("audit"), rc("app")

// running returns a world in which ds/logs has converged on n hosts at version 1.
func running(t *testing.T, n int, r runner, lines ...string) (*world, []types.NodeName) {
	t.Helper()
	w := newWorld(t)
	nodes := w.addHosts(n, r)
	w.deploy(logs, "1", lines...)
	w.run(time.Minute)
	w.wantState(logs, status.Converged)
	return w, nodes
}

func TestPodsAreScheduledInNameOrder(t *testing.T) {
	w := newWorld(t)
	nodes := w.addHosts(12, nothing)
	var order []types.NodeName
	w.onStep = func(_ types.SetRef, _ *plan.Plan, step plan.Step) { order = append(order, step.Node) }
	w.deploy(logs, "1")
	w.settle()
	if !slices.Equal(order, nodes) {
		t.Errorf("scheduled in the order %v", order)
	}
	w.wantState(logs, status.Unreported)

	w.deploy(logs, "2")
	w.run(time.Hour)
	w.wantAt("2", nodes...)
	w.wantPages(nil)
}

func TestEachGateHasItsReasonAndClearsByItself(t *testing.T) {
	w := newWorld(t)
	nodes := w.addHosts(9, agent)
	condition := func(node types.NodeName, kind nodeinfo.ConditionType) {
		h := w.hosts[node]
		h.record.Conditions = append(h.record.Conditions, nodeinfo.Condition{Type: kind, Status: true})
		h.boot()
	}
	w.hosts["n01"].die()
	condition("n02", nodeinfo.OutOfDisk)
	condition("n03", nodeinfo.InodePressure)
	w.put(keys.Taint("n04", "cordoned"), "")
	w.put(keys.Taint("n05", "gpu"), "for training only")
	w.put(keys.Intents.Pod("n06", "hog"), "{id: hog, resource_limits: {cgroup: {cpus: 3.5}}}")
	w.put(keys.Intents.Pod("n07", "hog"), "{id: hog, resource_limits: {cgroup: {memory: 500M}}}")
	w.put(keys.Intents.Pod("n08", "hog"), "{id: hog, ports: [9100]}")
	spec := func(version string) string {
		return "node_selector: role=web\nmanifest: {id: app, ports: [9100], resource_limits: {cgroup: {cpus: 1, memory: 600M}}, config: {version: " + version + "}}"
	}
	w.put(keys.Spec(logs), spec("1"))
	w.run(time.Minute)
	w.wantReasons(logs, reasons{
		status.NotReady: 1, status.OutOfDisk: 1, status.InodePressure: 1, status.Cordoned: 1, status.Tainted: 1,
		status.InsufficientCPU: 1, status.InsufficientMemory: 1, status.PortConflict: 1, status.Running: 1,
	})
	w.wantState(logs, status.Converged)
	w.wantProblem(logs, status.Tainted, "consul kv delete dsfarm/taints/n05/gpu")
	w.wantProblem(logs, status.InsufficientMemory, "needs 600M of memory, and 500M")

	for _, h := range w.hosts {
		h.record.Conditions = h.record.Conditions[:1]
		h.boot()
		w.del(keys.Taint(h.name, "cordoned"), keys.Taint(h.name, "gpu"), keys.Intents.Pod(h.name, "hog"))
	}
	w.run(time.Minute)
	w.wantReasons(logs, reasons{status.Running: 9})

	// The pod is left out of its own fit check, and a gate evicts nothing.
	w.put(keys.Taint("n05", "gpu"), "")
	w.put(keys.Spec(logs), spec("2"))
	w.run(5 * time.Minute)
	w.wantAt("2", nodes...)

	w.del(keys.Spec(logs))
	w.run(time.Minute)
	if entry := w.store[keys.Claims.Node("n09")]; entry.Exists() {
		t.Errorf("the claims outlive the pod: %s", entry.Value)
	}
}

func TestTolerationsOpenTheirOwnGateOnly(t *testing.T) {
	w := newWorld(t)
	w.addHosts(3, agent)
	w.hosts["n01"].die()
	w.put(keys.Taint("n02", "cordoned"), "")
	w.put(keys.Taint("n03", "cordoned"), "")
	w.put(keys.Taint("n03", "gpu"), "")
	w.deploy(logs, "1", "tolerations: [not_ready, cordoned]")
	w.settle()
	w.wantAt("1", "n01", "n02")
}

func TestAnUpdateThatCannotFitKeepsTheOldPodAndPages(t *testing.T) {
	w, nodes := running(t, 2, agent)
	w.put(keys.Spec(logs), "node_selector: role=web\nmanifest: {id: app, resource_limits: {cgroup: {memory: 2G}}}")
	w.run(11 * time.Minute)
	w.wantAt("1", nodes...)
	w.wantReasons(logs, reasons{status.InsufficientMemory: 2})
	w.wantOpen("rollout_stalled ds/logs")
}

func TestAClaimThatTheViewCannotExplainIsCheckedNotTrusted(t *testing.T) {
	w := newWorld(t)
	w.addHosts(1, agent)
	w.put(keys.Claims.Node("n01"), `{"ghost":{"ports":[80]}}`)
	w.put(keys.Spec(logs), "node_selector: role=web\nmanifest: {id: app, ports: [80]}")
	var checked []string
	w.onStep = func(_ types.SetRef, _ *plan.Plan, step plan.Step) {
		for _, op := range step.Ops {
			checked = append(checked, string(op.Verb)+" "+op.Key)
		}
	}
	w.settle()
	for _, want := range []string{"check-not-exists intent/n01/ghost", "cas dsfarm/claims/n01"} {
		if !slices.Contains(checked, want) {
			t.Errorf("the step lacks %q: %q", want, checked)
		}
	}
}

func TestRepairPutsBackWhatRuns(t *testing.T) {
	w, _ := running(t, 3, agent, "rollout: {max_unavailable: 1}")
	w.deploy(logs, "bad2", "rollout: {max_unavailable: 1}")
	w.run(time.Minute)
	w.del(keys.Intents.Pod("n01", "app"), keys.Intents.Pod("n02", "app"))
	w.put(keys.Intents.Pod("n03", "app"), manifest("edited"))
	w.settle()
	w.wantAt("bad2", "n01")
	w.wantAt("1", "n02", "n03")
}

func TestAdoptedPodsFollowWithinTheBudget(t *testing.T) {
	w := newWorld(t)
	nodes := w.addHosts(4, preparer)
	for _, node := range nodes {
		w.put(keys.Intents.Pod(node, "app"), manifest("old"))
	}
	w.put(keys.PodLabels.Pod("n01", "app"), `{"team":"sre"}`)
	w.run(time.Minute)
	w.deploy(logs, "bad")
	w.run(5 * time.Minute)
	w.wantAt("bad", "n01")
	if got := string(w.store[keys.PodLabels.Pod("n01", "app")].Value); got != `{"daemon_set_id":"logs","team":"sre"}` {
		t.Errorf("the pod's labels are %s", got)
	}
}

func TestAContendedNodeStaysWithItsOwnerAndPassesInPlace(t *testing.T) {
	w, _ := running(t, 2, agent)
	w.put(keys.Spec(audit), "node_selector: audit\nmanifest: "+manifest("1"))
	w.run(time.Minute)
	w.wantOpen("overlap ds/audit ds/logs")
	w.wantProblem(audit, "overlap", "audit=")

	intent := w.store[keys.Intents.Pod("n01", "app")]
	w.label("role=web,audit=yes", "n01", w.addHosts(1, agent)[0])
	w.run(time.Minute)
	w.wantOpen("contention ds/audit ds/logs")
	w.wantState(logs, status.InContest)
	w.wantReasons(audit, reasons{status.Contended: 2, status.NotSelected: 1})

	// A broken spec says nothing of whether the two still contend.
	spec := string(w.store[keys.Spec(logs)].Value)
	for _, broken := range []string{"oops: [", strings.Replace(spec, "id: app", "id: other", 1)} {
		w.put(keys.Spec(logs), broken)
		w.run(time.Minute)
		w.wantOpen("contention ds/audit ds/logs", "invalid_spec ds/logs")
	}

	w.put(keys.Spec(logs), strings.Replace(spec, "role=web", "role=web,!audit", 1))
	w.run(time.Minute)
	w.wantOpen()
	if w.owner("n01") != audit || w.store[intent.Key].ModifyIndex != intent.ModifyIndex {
		t.Errorf("the owner is %s and the intent went from index %d to %d", w.owner("n01"), intent.ModifyIndex, w.store[intent.Key].ModifyIndex)
	}
	if w.pages["contention ds/audit ds/logs"] != 1 {
		t.Errorf("pages: %v", w.pages)
	}
}

func TestADisabledSetKeepsItsPodsFromOthers(t *testing.T) {
	w, _ := running(t, 1, agent)
	w.deploy(logs, "2", "disabled: true")
	w.deploy(audit, "3")
	w.run(time.Minute)
	w.wantAt("1", "n01")
	w.wantProblem(audit, status.Contended, "while it is disabled")
	w.wantOpen()
}

func TestPreviewExplainsAnyNode(t *testing.T) {
	w, _ := running(t, 2, agent)
	w.label("role=db", "n02")
	w.label("role=db", "n03")
	s := w.sets[logs]
	preview := plan.NewPreview("", plan.Now, plan.Input{Fleet: w.state, Stored: s.stored, Now: w.now})
	for node, want := range map[types.NodeName]string{
		"n01": "running: the pod is available",
		"n02": "removing: the node is no longer selected",
		"n03": "not_selected: the selector needs role=web, but role is db",
		"n04": "not_selected: there is no such node: labels/node/n04 does not exist",
	} {
		if v := preview.Verdict(w.state.Node(node)); string(v.Reason)+": "+v.Detail != want {
			t.Errorf("%s is %s: %s; want %s", node, v.Reason, v.Detail, want)
		}
	}
}

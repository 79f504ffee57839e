package integration

import (
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/dsfarm/dsfarm/internal/store/status"
	"github.com/dsfarm/dsfarm/internal/testrig"
)

// terminate ends a node's agent, and its session too, which would take 20 s.
func (n *node) terminate(signal syscall.Signal) {
	n.f.t.Helper()
	session := n.session()
	n.end(signal)
	if _, err := n.f.Client.Session().Destroy(session, nil); err != nil {
		n.f.t.Fatal(err)
	}
}

func (f *fleet) keysOf(node string) []string {
	return slices.DeleteFunc(f.Keys(""), func(key string) bool { return !slices.Contains(strings.Split(key, "/"), node) })
}

func (f *fleet) wantExit(code int, text string, args ...string) {
	f.t.Helper()
	if output, got := f.run(args...); got != code || !strings.Contains(output, text) {
		f.t.Errorf("dsfarm %v exits with %d, want %d and %q:\n%s", args, got, code, text, output)
	}
}

func TestADeletedNodeThatReturnsKeepsItsPodsUntilItIsJudged(t *testing.T) {
	t.Parallel()
	f := newFleet(t).withPager()
	f.startFarm()
	f.startNode("web1", "--label", "role=web")
	n := f.startNode("web10", "--label", "role=web")
	same, changed, dropped := f.newDaemon("same"), f.newDaemon("changed"), f.newDaemon("dropped")
	for _, d := range []*daemon{same, changed, dropped} {
		f.apply(ds(d.pod), quickSpec("role=web", d.manifest(), "max_removals: 0"))
	}
	for _, d := range []*daemon{same, changed, dropped} {
		f.waitRunning(d.pod, 2)
	}
	f.Put("dsfarm/taints/web10/old", "")
	f.wantExit(5, "is alive", "delete", "node/web10")
	f.wantExit(3, "web11", "delete", "node/web11")
	f.wantExit(2, "--down-for", "delete", "nodes")

	n.terminate(syscall.SIGKILL)
	f.waitValue("dsfarm/revisions/down/web10", "Z")
	f.wantExit(0, "no such node", "delete", "nodes", "--down-for", "1h")
	f.wantExit(0, "no such node", "delete", "nodes", "--down-for", "1ms", "-l", "role=db")
	f.wantExit(0, "web10", "delete", "nodes", "--down-for", "1ms", "-l", "role=web")
	f.apply(ds("changed"), quickSpec("role=web", changed.manifest("config: {v: 2}")))
	f.wantExit(0, "deleted", "delete", "ds/dropped")
	f.waitRunning("changed", 1)
	f.waitGone("dsfarm/status/daemon_sets/dropped")
	if left := f.keysOf("web10"); len(left) > 0 || len(f.keysOf("web1")) < 8 {
		t.Fatalf("web10 has left %v, and web1 has %v", left, f.keysOf("web1"))
	}

	n.start()
	f.waitRunning("changed", 2)
	f.waitRunning("same", 2)
	changed.waitOne(n, 2)
	same.waitOne(n, 1)
	testrig.Eventually(t, "the pod of the deleted set to stop", func() bool { return !processRuns(dropped.started(n)[0]) })
	if incidents := f.pager.Incidents(); len(incidents) > 0 {
		t.Errorf("somebody was paged: %+v", incidents)
	}
}

// pageSoonForNodes must come before the farms start.
func (f *fleet) pageSoonForNodes() {
	f.t.Helper()
	text, err := os.ReadFile(f.config)
	if err != nil {
		f.t.Fatal(err)
	}
	f.config = f.file(string(text) + "  nodes_down: {above: 10%, for: 500ms}\n")
}

func TestTheLeaderForgetsANodeThatHasEnded(t *testing.T) {
	t.Parallel()
	f, set := newFleet(t).withPager(), ds("app")
	f.pageSoonForNodes()
	f.startFarm()
	app := f.newDaemon("app")
	f.startNode("stays", "--label", "role=web")
	charged, ended := f.startNode("a", "--label", "role=web", "--forget-after", "1s"), f.startNode("b", "--label", "role=web", "--forget-after", "1s")
	f.apply(set, quickSpec("role=web", app.manifest()))
	f.waitRunning("app", 3)

	f.apply(set, "node_selector: role=web\nrollout: {min_ready: 1h, canary: 1, max_unavailable: 3}\nmanifest: "+app.manifest("config: {v: 2}"))
	f.waitStatus(set, "a charge", func(st status.Status) bool { return st.Charged == 1 })
	charged.terminate(syscall.SIGTERM)
	f.waitValue("dsfarm/revisions/down/a", "Z")
	ended.terminate(syscall.SIGTERM)
	testrig.Eventually(t, "b to be forgotten", func() bool { return len(f.keysOf("b")) == 0 })
	if len(f.keysOf("a")) == 0 || len(f.pager.Incidents()) > 0 {
		t.Errorf("the charged node has %v; incidents: %+v", f.keysOf("a"), f.pager.Incidents())
	}
}

func TestNothingIsGreenWithEveryAgentDead(t *testing.T) {
	t.Parallel()
	f, set := newFleet(t).withPager(), ds("app")
	f.pageSoonForNodes()
	f.startFarm()
	a, b := f.startNode("a", "--label", "role=web"), f.startNode("b", "--label", "role=web")
	f.apply(set, quickSpec("role=web", f.newDaemon("app").manifest()))
	f.waitRunning("app", 2)

	a.terminate(syscall.SIGKILL)
	f.waitRunning("app", 1)
	f.wantExit(0, "not_ready", "wait", "ds/app", "--min-available", "50%")
	f.wantExit(4, "--min-available 95% needs 2", "wait", "ds/app", "--min-available", "95%", "--timeout", "1s")
	b.terminate(syscall.SIGKILL)
	f.waitState(set, status.Degraded)
	f.waitOpen("nodes_down")
	f.wantExit(1, "degraded", "rollout", "status", "ds/app")
	f.wantExit(1, "no pod of ds/app is available", "doctor")

	a.start()
	b.start()
	f.waitRunning("app", 2)
	f.waitOpen()
}

func TestLongDeadNodesPageNobodyAfterAnUpgrade(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	f.label("{}", "old")
	f.Put("dsfarm/nodes/old", "{}")
	f.Put("dsfarm/events/node/old/recent", `{"time":"2020-01-02T03:04:05Z","type":"not_ready","message":"down: the agent's session has ended"}`+"\n")
	f.startFarm()
	f.waitValue("dsfarm/revisions/down/old", "2020-01-02T03:04:05Z")
}

func TestDeletingNodesTakesAPolicyOfItsOwn(t *testing.T) {
	t.Parallel()
	f := newSecuredFleet(t)
	f.startFarm(f.newRole("", "farm", "forget").flags()...)
	byHand, byFarm := f.startNode("a", f.newRole("a", "agent").flags()...), f.startNode("b", f.newRole("b", "agent").flags("--forget-after", "1s")...)
	f.label("role=web", "a", "b")
	f.apply(ds("app"), quickSpec("role=web", f.newDaemon("app").manifest()))
	f.waitRunning("app", 2)
	byHand.terminate(syscall.SIGKILL)
	byFarm.terminate(syscall.SIGKILL)

	f.wantExit(1, "Permission denied", f.newRole("", "operator").flags("delete", "node/a")...)
	f.wantExit(0, "deleted", f.newRole("", "operator", "forget").flags("delete", "node/a")...)
	testrig.Eventually(t, "both nodes to be gone", func() bool { return len(f.keysOf("a"))+len(f.keysOf("b")) == 0 })
}

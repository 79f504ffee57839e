package integration

import (
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/nodeinfo"
	"github.com/dsfarm/dsfarm/internal/store/status"
	"github.com/dsfarm/dsfarm/internal/testrig"
)

// expect runs a command, and returns its output.
func (f *fleet) expect(code int, says, command string) string {
	f.t.Helper()
	output, got := f.run(strings.Fields(command)...)
	if got != code || !strings.Contains(output, says) {
		f.t.Fatalf("dsfarm %s exited with %d; want %d and %q:\n%s", command, got, code, says, output)
	}
	return output
}

func (d *daemon) wantStopped(n *node, starts int) {
	d.f.t.Helper()
	if started := d.started(n); len(started) != starts || slices.ContainsFunc(started, processRuns) {
		d.f.t.Fatalf("%s should be stopped after %d starts, but %v have started, or one runs", d.pod, starts, started)
	}
}

func (n *node) wantNoCrash(pod string) {
	n.f.t.Helper()
	n.waitPassing(pod)
	value, _ := n.f.Get("dsfarm/health/" + n.name + "/" + pod)
	var health nodeinfo.Health
	n.f.must(json.Unmarshal([]byte(value), &health))
	if health.Restarts != 0 || health.Message != "" {
		n.f.t.Errorf("the pod is reported as having crashed: %s", value)
	}
}

func TestASuspensionHoldsUntilItIsEndedAndDoesNotComeBack(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	first, web := f.startFarm(), f.startNode("web1")
	f.label("role=web", "web1")
	logs, other := f.newDaemon("logship"), f.newDaemon("other")
	f.apply(ds("logs"), quickSpec("role=web", logs.manifest()))
	f.apply(ds("other"), quickSpec("role=web", other.manifest()))
	f.waitReason(ds("logs"), status.Running, 1)
	f.waitReason(ds("other"), status.Running, 1)

	before := filepath.Join(t.TempDir(), "before")
	f.CLI("snapshot", "save", before)
	f.expect(2, "--for must say", "suspend web1")
	f.expect(0, "+ suspension of pod logship: until", "suspend web1 --set ds/logs --for 2h --reason disk")
	logs.wantStopped(web, 1)
	f.waitState(ds("logs"), status.Degraded)
	f.expect(5, "unsuspend", "restart ds/logs web1")
	f.expect(0, "(disk)", "describe node/web1")

	intent := f.Snapshot("intent/web1/logship")
	first.stop()
	f.apply(ds("logs"), quickSpec("role=web", logs.manifest("config: {version: 2}")))
	f.startFarm()
	f.waitStatus(ds("logs"), "to have seen the new spec", func(st status.Status) bool { return st.Updated == 0 && st.Reasons[status.Suspended] == 1 })
	f.wantUntouched(intent)
	logs.wantStopped(web, 1)
	f.apply(ds("logs"), quickSpec("role=web", logs.manifest()))

	snapshot, key := filepath.Join(t.TempDir(), "snapshot"), "dsfarm/taints/web1/orders/suspend/logship"
	f.CLI("snapshot", "save", snapshot)
	exported, _ := f.Get(key)
	f.expect(0, "- suspension of pod logship", "unsuspend web1")
	logs.waitOne(web, 2)
	web.wantNoCrash("logship")

	f.Put(key, exported)
	web.waitWarning("had ended and has come back")
	f.Delete(key)
	web.end(syscall.SIGKILL)
	f.CLI("snapshot", "restore", snapshot)
	web.start()
	web.WaitForOutput("had ended and has come back")
	web.waitPassing("logship")
	logs.waitOne(web, 2)

	f.expect(0, "", "suspend web1 --set ds/logs --for 1h")
	f.CLI("snapshot", "restore", before)
	web.end(syscall.SIGKILL)
	web.start()
	f.waitValue("dsfarm/nodes/web1", "suspensions")
	web.catchUp()
	logs.wantStopped(web, 2)
	f.expect(0, "- suspension of pod logship", "unsuspend web1 --set ds/logs")
	logs.waitOne(web, 3)
	other.waitOne(web, 1)
}

func TestASuspensionOutlastsARebootAndEndsWithoutConsul(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	web, logs := f.startNode("web1"), f.newDaemon("logship")
	f.Put("intent/web1/logship", logs.manifest())
	web.waitPassing("logship")

	until := time.Now().Add(8 * time.Second).Truncate(time.Second)
	f.Put("dsfarm/taints/web1/orders/suspend", until.Format(time.RFC3339)+" typed by hand\n")
	testrig.Eventually(t, "the pod to stop", func() bool { return !processRuns(logs.started(web)[0]) })
	web.end(syscall.SIGKILL)
	web.stopPods()
	f.Kill()
	web.start()
	logs.waitOne(web, 2)
	if early := time.Until(until); early > 0 {
		t.Errorf("the pod started %s before the suspension's end", early)
	}
}

func TestARestartHappensOnceAndIsNoCrash(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	f.startFarm()
	web, logs := f.startNode("web1"), f.newDaemon("logship")
	f.label("role=web", "web1", "prepared", "old")
	f.Put(keys.Nodes.Node("old"), `{"conditions": [{"type": "Ready", "status": true}]}`)
	f.apply(ds("logs"), quickSpec("role=web", logs.manifest()))
	f.waitReason(ds("logs"), status.Running, 1)
	f.expect(5, "P2 preparer", "suspend prepared --for 1h")
	f.expect(5, "too old", "suspend old --for 1h")
	f.expect(3, "has no pod on node/old", "restart ds/logs old")

	f.expect(0, "pod logship has restarted", "restart ds/logs web1")
	if started := logs.started(web); len(started) != 2 || processRuns(started[0]) {
		t.Fatalf("when the command returned, %v had started", started)
	}
	web.wantNoCrash("logship")
	f.waitGone("dsfarm/taints/")

	key, order := "dsfarm/taints/web1/orders/restart/logship", time.Now().Add(time.Hour).Format(time.RFC3339)
	f.Put(key, order)
	logs.waitOne(web, 3)
	f.expect(0, "restarted", "restart ds/logs web1")
	web.end(syscall.SIGKILL)
	f.Put(key, order) // as an import would
	f.Put("dsfarm/taints/web1/orders/restart/typo", "now")
	web.start()
	web.waitWarning("must begin with the time")
	web.catchUp()
	web.wantNoCrash("logship")
	logs.waitOne(web, 4)
}

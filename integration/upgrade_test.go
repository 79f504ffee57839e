//go:build release

package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/dsfarm/dsfarm/internal/store/status"
	"github.com/dsfarm/dsfarm/internal/testrig"
)

func TestReleaseUpgradesARunningFleetWithNoRestart(t *testing.T) {
	t.Parallel()
	f := newFleet(t).withPager()
	f.program = testrig.BuildStatic(t, testrig.LastRelease(t))
	farms := []*farm{f.startFarm("--name", "old1"), f.startFarm("--name", "old2")}
	a, b := f.startNode("a", "--label", "role=web"), f.startNode("b", "--label", "role=web")
	settled, stalled, replica := f.newDaemon("settled"), f.newDaemon("stalled"), f.newDaemon("replica")
	f.apply(ds("settled"), quickSpec("role=web", settled.manifest()))
	f.apply(rc("replica"), quickSpec("role=web", replica.manifest(), "replicas_desired: 1"))
	deploy := func(more ...string) {
		f.apply(ds("stalled"), "node_selector: role=web\nrollout: {min_ready: 1s, max_unavailable: 1, progress_deadline: 10s}\nmanifest: "+stalled.manifest(more...))
	}
	deploy()
	f.waitRunning("settled", 2)
	f.waitRunning("stalled", 2)
	f.waitState(rc("replica"), status.Converged)
	deploy("status: {command: ['false']}")
	f.waitOpen("rollout_stalled")
	data := filepath.Join(b.root, "pods", "settled", "data")
	f.must(os.WriteFile(data, nil, 0o600))

	intents := f.Snapshot("intent/")
	wantNoChange := func() {
		t.Helper()
		f.waitStatus(ds("stalled"), "the same stall", func(st status.Status) bool {
			return st.Farm == "new" && st.State == status.Stalled && st.Charged == 1 && st.Available == 1
		})
		f.waitStatus(ds("settled"), "the new farm", func(st status.Status) bool { return st.Farm == "new" && st.State == status.Converged })
		for n, starts := range map[*node]int{a: 2, b: 1} {
			n.catchUp()
			settled.waitOne(n, 1)
			stalled.waitOne(n, starts)
		}
		replica.waitOne(a, 1)
		f.wantUntouched(intents)
	}
	f.program = ""
	f.startFarm("--name", "new")
	for _, old := range farms {
		old.stop()
	}
	wantNoChange()

	// The new farm rolls out to the old agents, which cannot vouch for a pod.
	probe := f.newDaemon("probe")
	f.apply(ds("probe"), "node_selector: role=web\nrollout: {min_ready: 1s, canary: 1}\nmanifest: "+probe.manifest())
	f.waitRunning("probe", 2)

	// They get nothing that they would run wrongly.
	modern := []string{
		"files: {a: b}", "secrets: {key: {file: " + f.file("value") + "}}", "status: {command: [test, '${{ node.name }}', '!=', '']}",
		"status: {command: ['true'], restart_after: 1m}", "termination_grace_period: 30s",
	}
	for i, field := range modern {
		id := fmt.Sprint("modern", i)
		f.apply(ds(id), quickSpec("role=web", f.newDaemon(id).manifest(field)))
		f.waitReason(ds(id), status.Unsupported, 2)
		f.waitIntents(id)
	}

	for _, n := range []*node{a, b} {
		session := n.session()
		n.end(syscall.SIGTERM)
		n.start()
		testrig.Eventually(t, n.name+" to list its features", func() bool { return slices.Contains(n.record().Features, "exec") })
		if n.session() != session {
			t.Errorf("%s has lost its session", n.name)
		}
	}
	wantNoChange()
	for i := range modern {
		f.waitRunning(fmt.Sprint("modern", i), 2)
	}

	deploy("config: {v: 3}")
	f.waitRunning("stalled", 2)
	f.waitOpen()
	f.Delete("daemon_sets/probe")
	probe.waitNone(b)
	if _, err := os.Stat(data); err != nil || len(f.pager.Incidents()) != 1 {
		t.Errorf("the pod's file: %v; incidents: %+v", err, f.pager.Incidents())
	}
}

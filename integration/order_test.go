package integration

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/dsfarm/dsfarm/internal/admin/forecast"
	"github.com/dsfarm/dsfarm/internal/store/status"
	"github.com/dsfarm/dsfarm/internal/testrig"
)

func TestAShipperStartsBeforeTheReplicaThatRequiresItAndStopsAfter(t *testing.T) {
	t.Parallel()
	f := newFleet(t).withProxy()
	f.startFarm()
	web := f.startNode("web1")
	f.label("role=web", "web1")

	// Each pod notes its start and its end. The shipper passes its check only once the test lets it.
	journal, ready := f.file(""), filepath.Join(t.TempDir(), "ready")
	pod := func(id, linger, more string) string {
		script := fmt.Sprintf(`trap 'sleep %[3]s; printf "%[2]s- " >> %[1]s; exit' TERM; printf "%[2]s+ " >> %[1]s; while :; do sleep 600 & wait; done`, journal, id, linger)
		return fmt.Sprintf("{id: %s, launchables: {main: {launchable_type: exec, command: [sh, -c, %q]}}, %s}", id, script, more)
	}
	shipper := func(more string) string {
		return f.file(quickSpec("role=web", pod("logship", "0", fmt.Sprintf("status: {command: [test, -e, %s], interval: 1s, start_period: 5m}, %s", ready, more)), "id: logs"))
	}
	replica := f.file(quickSpec("role=web", pod("app", "0.3", "requires: [logship]"), "id: app", "replicas_desired: 1"))
	wantNews := func(want string) {
		t.Helper()
		text, err := os.ReadFile(journal)
		f.must(err)
		if got := strings.TrimSpace(string(text)); got != want {
			t.Fatalf("the pods did %q, want %q", got, want)
		}
		f.must(os.Truncate(journal, 0))
	}
	letShipperPass := func() {
		t.Helper()
		testrig.Eventually(t, "the shipper to start", func() bool { text, _ := os.ReadFile(journal); return len(text) > 0 })
		wantNews("logship+")
		f.must(os.WriteFile(ready, nil, 0o600))
		testrig.Eventually(t, "the replica to start", func() bool { text, _ := os.ReadFile(journal); return len(text) > 0 })
		wantNews("app+")
	}

	f.expect(0, "requires logship, which no set provides", "plan -f "+replica)
	cyclic := " -f " + replica + " -f " + shipper("requires: [app]")
	f.expect(1, "app -> logship -> app", "validate --strict"+cyclic)
	f.expect(0, "rc/app: requires_cycle", "plan"+cyclic)
	both := " -f " + replica + " -f " + shipper("config: {version: 1}")
	var planned forecast.Forecast
	f.must(json.Unmarshal([]byte(f.expect(0, "", "plan -o json"+both)), &planned))
	if set := planned.Sets[1]; len(set.Now.Gain) != 0 || len(set.Eventually.Gain) != 1 || len(set.Waiting)+len(set.Problems) != 0 {
		t.Errorf("the replica should come later, with nothing to remark: %+v", set)
	}

	f.expect(0, "", "apply"+both)
	f.waitReason(rc("app"), status.Requires, 1)
	f.expect(0, "dsfarm explain ds/logs web1", "explain rc/app web1")
	letShipperPass()
	f.waitReason(rc("app"), status.Running, 1)

	f.expect(0, "", "restart ds/logs web1")
	web.waitPassing("logship")
	f.expect(0, "", "apply -f "+shipper("config: {version: 2}"))
	f.waitState(ds("logs"), status.Converged)
	wantNews("logship- logship+ logship- logship+")

	// A reboot, with no Consul to ask.
	web.end(syscall.SIGKILL)
	web.stopPods()
	f.must(os.Truncate(journal, 0))
	f.must(os.Remove(ready))
	f.destroySession(web.session())
	f.proxy.Set(testrig.Cut())
	web.start()
	web.WaitForOutput("waiting for pod logship")
	letShipperPass()
	f.proxy.Set(testrig.Pass())
	web.waitAlive()

	wantText(t, strings.Join(strings.Fields(f.expect(0, "", "delete ds/logs rc/app --dry-run")), " "), "ds/logs lose 1 1 web1 rc/app lose 1 1 web1")
	f.expect(0, "ds/logs is left required", "delete ds/logs")
	f.waitReason(ds("logs"), status.Required, 1)
	f.expect(0, "dsfarm explain rc/app web1", "explain ds/logs web1")
	f.expect(0, "", "delete rc/app")
	f.waitGone("reality/web1/")
	wantNews("app- logship-")
}

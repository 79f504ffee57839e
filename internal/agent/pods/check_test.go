package pods

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/dsfarm/dsfarm/internal/agent/secrets"
	"github.com/dsfarm/dsfarm/internal/store/nodeinfo"
)

func portOf(server *httptest.Server) int { return server.Listener.Addr().(*net.TCPAddr).Port }

func TestHTTPCheckFollowsTheServer(t *testing.T) {
	t.Parallel()
	var sick atomic.Bool
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if sick.Load() || r.URL.Path != "/ready" {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	t.Cleanup(server.Close)
	n := startNode(t, Config{})
	m := n.ensure(shell(idle, fmt.Sprintf("status: {port: %d, http: true, path: /ready}", portOf(server))))
	n.awaitHealth(m, nodeinfo.Passing)
	sick.Store(true)
	wantContains(t, n.awaitHealth(m, nodeinfo.Critical).Message, "answered 503")
	sick.Store(false)
	n.awaitHealth(m, nodeinfo.Passing)
}

func TestFailingCommandCheckIsSteady(t *testing.T) {
	t.Parallel()
	n := startNode(t, quick)
	m := n.ensure(shell(idle, `status: {command: [sh, -c, "echo try $$; echo >> checks; test -f ready"]}`))
	first := n.awaitHealth(m, nodeinfo.Critical)
	wantContains(t, first.Message, "its command exited with status 1; last output: try")
	awaitFile(t, n.home("checks"), "\n\n\n")
	if now := n.Pods()[0]; now.Message != first.Message || now.Restarts != 0 {
		t.Errorf("%+v became %+v", first, now)
	}
	must(t, os.WriteFile(n.home("ready"), nil, 0o644))
	n.awaitHealth(m, nodeinfo.Passing)
}

func TestACommandCheckRunsUnderItsPodsLimits(t *testing.T) {
	t.Parallel()
	base := cgroupFolder(t)
	n := startNode(t, Config{Cgroup: base})
	// In a plain folder, cgroup.procs holds the last process that was placed.
	n.run(shell(idle, "    cgroup: {memory: 64M}", "  aside: {launchable_type: exec, command: [sleep, 600], cgroup: {memory: 8M}}",
		fmt.Sprintf(`status: {command: [sh, -c, "grep -qx $$ %s/pod-test-pod/run-main/cgroup.procs"]}`, base)))
}

func TestACheckHasItsTimeout(t *testing.T) {
	t.Parallel()
	n := startNode(t, Config{StartupWindow: time.Hour})
	m := n.ensure(shell(idle, "status: {command: [sleep, 600], timeout: 200ms, start_period: 100ms}"))
	wantContains(t, n.awaitHealth(m, nodeinfo.Critical).Message, "no answer within 200ms")
}

func TestAFailingCheckRestartsThePodOnce(t *testing.T) {
	t.Parallel()
	n := startNode(t, Config{StartupWindow: time.Hour})
	// The first process marks the pod as cured when it is asked to stop.
	m := n.ensure(shell(`trap 'rm sick; exit' TERM; sleep 600 & wait`,
		"  aside: {launchable_type: exec, command: [sleep, 600]}",
		"  once: {launchable_type: exec, command: [sleep, 600], restart_policy: never}",
		"status: {command: [test, '!', -e, sick], interval: 100ms, timeout: 1m, restart_after: 300ms}"))
	before := n.awaitHealth(m, nodeinfo.Passing)
	must(t, os.WriteFile(n.home("sick"), nil, 0o644))
	after := n.await("a restart", func(s Status) bool { return s.Restarts > 0 && s.Health == nodeinfo.Passing })
	wantContains(t, after.Message, "restarted after aside was stopped, as the health check had failed for 300ms (its command exited with status 1)")
	if aside, main, once := 0, 1, 2; after.Restarts != 1 ||
		after.PIDs[aside] == before.PIDs[aside] || after.PIDs[main] == before.PIDs[main] || after.PIDs[once] != before.PIDs[once] {
		t.Errorf("%+v became %+v", before, after)
	}
}

func TestProbationOutlastsTheLivesOfALoop(t *testing.T) {
	for life := time.Duration(0); life < stableLife; life += 250 * time.Millisecond {
		s := streak{}.after(life)
		if life >= shortLife {
			s = s.after(life) // One exit after a fair life is not yet a loop.
		}
		for range 10 {
			if s.probation() <= life {
				t.Fatalf("lives of %s pass after %s", life, s.probation())
			}
			s = s.after(life)
		}
		if got := s.after(time.Hour).probation(); got != time.Second {
			t.Fatalf("an exit after an hour costs %s", got)
		}
	}
}

func TestExcerpt(t *testing.T) {
	m := parse(t, shell(idle, "    env: {KEY: s3cret, N: '1'}", "config: {db: {passwords: [hunter2, hunter2-long]}}"))
	for output, want := range map[string]string{
		"a 1\n\x1b[0mb\xff\n":                                 "a 1 | [0mb\uFFFD",
		"KEY=s3cret passwords hunter2-long":                   "KEY=*** passwords ***",
		"get https://me:p@ss@host/a?sig=1 no":                 "get https://***@host/a?*** no",
		"s3cret" + strings.Repeat("é", shownRunes):            "..." + strings.Repeat("é", shownRunes),
		"cret" + strings.Repeat(" ", tailBytes) + "\nwhole\n": "whole",
	} {
		if got := excerpt(output, m, secrets.Mask{}); got != want {
			t.Errorf("%.40q: got %q, want %q", output, got, want)
		}
	}
}

func TestStopGrace(t *testing.T) {
	for more, want := range map[string]time.Duration{
		"":                              time.Minute,
		"termination_grace_period: 300": 5 * time.Minute,
		"    restart_timeout: 5s\ntermination_grace_period: 300": 5 * time.Second,
	} {
		m := parse(t, shell(idle, more))
		if got := stopGrace(m, &m.Launchables[0]); got != want {
			t.Errorf("%q: %s", more, got)
		}
	}
}

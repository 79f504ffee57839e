package pods

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/dsfarm/dsfarm/internal/spec/manifest"
	"github.com/dsfarm/dsfarm/internal/store/nodeinfo"
	"github.com/dsfarm/dsfarm/internal/testrig"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// kind is what the suite needs to know to test the driver of one type.
type kind struct {
	launchableType manifest.Type
	// running returns the fields of a launchable that runs a shell script.
	running func(t *testing.T, script string) string
	// broken returns the fields of one that cannot be prepared, and part of the reason.
	broken func(t *testing.T) (fields, why string)
	// process is the name of the script's process, in a launchable named main.
	process string
	// seeing, unless nil, returns a line that lets the launchable see a folder of the host.
	seeing func(dir string) string
	// leaf is the process's cgroup, within its launchable's.
	leaf string
	// slowness is how many times longer than an exec's an update takes, if it is longer.
	slowness int
}

var kinds = []kind{{
	launchableType: manifest.Exec,
	running:        func(_ *testing.T, script string) string { return fmt.Sprintf("command: [sh, -c, %q]", script) },
	broken:         func(*testing.T) (string, string) { return "command: [/no/such]", "no such file" },
	process:        "main",
}, {
	launchableType: manifest.Hoist,
	running: func(t *testing.T, script string) string {
		archive := tarball(t, map[string]string{"bin/launch": script})
		return fmt.Sprintf("location: %s\n    sha256: '%x'", serve(t, archive), sha256.Sum256(archive))
	},
	broken: func(t *testing.T) (string, string) {
		return "location: " + serve(t, []byte("no archive")), "not a zip"
	},
	process: "main__launch",
}}

// TestEveryDriver holds each driver in the table to the same behaviour.
func TestEveryDriver(t *testing.T) {
	t.Parallel()
	for launchableType := range newDrivers(Config{}, "") {
		if launchableType.IsContainer() {
			continue // TestContainerDriver, which needs a runtime, runs the suite.
		}
		i := slices.IndexFunc(kinds, func(k kind) bool { return k.launchableType == launchableType })
		if i < 0 {
			t.Fatalf("the %s driver is not tested; add it to kinds", launchableType)
		}
		kinds[i].test(t)
	}
}

// test runs the suite.
func (k kind) test(t *testing.T) {
	for name, test := range map[string]func(*testing.T, kind){
		"AdoptionChangesNothing":                  testAdoptionChangesNothing,
		"AgentKilledAtAnyInstantLeavesOneProcess": testAgentKilledAtAnyInstantLeavesOneProcess,
		"DroppedLaunchableLeavesNoFiles":          testDroppedLaunchableLeavesNoFiles,
		"DeathWhileTheAgentIsDown":                testDeathWhileTheAgentIsDown,
		"FeaturesNameTheType":                     testFeaturesNameTheType,
		"KilledProcessReturnsWithoutItsLeftovers": testKilledProcessReturnsWithoutItsLeftovers,
		"LimitsAreWrittenBeforeTheProgramRuns":    testLimitsAreWrittenBeforeTheProgramRuns,
		"PreflightTriesTheNewFiles":               testPreflightTriesTheNewFiles,
		"InitRunsFirstAndInOrder":                 testInitRunsFirstAndInOrder,
		"ReloadBySignal":                          testReloadBySignal,
		"ReloadByCommand":                         testReloadByCommand,
		"StopSignalGoesToTheMainProcess":          testStopSignalGoesToTheMainProcess,
		"ProgramGetsItsEnvironmentAndUser":        testProgramGetsItsEnvironmentAndUser,
		"RestartPolicyNever":                      testRestartPolicyNever,
		"RunUpdateRemove":                         testRunUpdateRemove,
		"StopAll":                                 testStopAll,
		"StopIsTermToTheGroupThenKill":            testStopIsTermToTheGroupThenKill,
		"StrangerWithThePidIsLeftAlone":           testStrangerWithThePidIsLeftAlone,
		"UnpreparedRevisionLeavesTheOldOne":       testUnpreparedRevisionLeavesTheOldOne,
	} {
		t.Run(string(k.launchableType)+"/"+name, func(t *testing.T) {
			t.Parallel()
			test(t, k)
		})
	}
}

// pod is a manifest that runs a script in the pod's home, with more lines after it.
func (k kind) pod(t *testing.T, script string, more ...string) string {
	t.Helper()
	return k.podWith(k.running(t, `cd "$POD_HOME"; `+script), more...)
}

func (k kind) podWith(fields string, more ...string) string {
	return fmt.Sprintf("id: %s\nlaunchables:\n  main:\n    launchable_type: %s\n    %s\n%s\n", testPod, k.launchableType, fields, strings.Join(more, "\n"))
}

// serve returns the URL of an artifact on loopback.
func serve(t *testing.T, archive []byte) string {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(archive) }))
	t.Cleanup(server.Close)
	return server.URL + "/app.tar.gz"
}

func testFeaturesNameTheType(t *testing.T, k kind) {
	features := startNode(t, Config{}).Features()
	if !slices.Contains(features, types.Feature(k.launchableType)) || !slices.IsSorted(features) {
		t.Errorf("the features are %q", features)
	}
}

func testProgramGetsItsEnvironmentAndUser(t *testing.T, k kind) {
	user := podUser(t)
	n := startNode(t, Config{})
	script := `[ . -ef "$LAUNCHABLE_ROOT" ] && echo "$(id -u) $LAUNCHABLE_ID $MINE ${ENTRY_POINT:+entry} $(cat "$CONFIG_PATH")" > "$POD_HOME/seen"; ` + idle
	n.run(k.podWith(k.running(t, script), "    env: {MINE: mine, LAUNCHABLE_ROOT: /}", "config: {a: b}", "run_as: "+user.Name))
	awaitFile(t, n.home("seen"), fmt.Sprint(user.UID, " main mine entry a: b\n"))
}

func testUnpreparedRevisionLeavesTheOldOne(t *testing.T, k kind) {
	n := startNode(t, Config{})
	text := k.pod(t, idle)
	old := n.run(text)
	fields, why := k.broken(t)
	s := n.awaitHealth(n.ensure(k.podWith(fields)), nodeinfo.Critical)
	wantContains(t, s.Message, why)
	if !slices.Equal(s.PIDs, old.PIDs) || !alive(old.PIDs[0]) || s.Installed != text {
		t.Errorf("before %+v, then %+v", old, s)
	}
	// What the old revision runs from must also be whole.
	must(t, syscall.Kill(old.PIDs[0], syscall.SIGKILL))
	n.await("a restart", func(s Status) bool { return s.Restarts == 1 })
	n.run(text)
}

func testDroppedLaunchableLeavesNoFiles(t *testing.T, k kind) {
	n := startNode(t, Config{})
	n.run(k.pod(t, "touch mine; "+idle))
	n.run("id: " + string(testPod))
	entries, err := os.ReadDir(n.home())
	must(t, err)
	var left []string
	for _, entry := range entries {
		left = append(left, entry.Name())
	}
	if !slices.Equal(left, []string{"config", "current_manifest.yaml", "mine"}) {
		t.Errorf("the home holds %q", left)
	}
}

func testRunUpdateRemove(t *testing.T, k kind) {
	n := startNode(t, Config{})
	text := k.pod(t, "echo hello; "+idle)
	first := n.run(text)
	if first.Installed != text || len(first.PIDs) != 1 || !alive(first.PIDs[0]) || first.Cluster != "c1" {
		t.Fatalf("status %+v", first)
	}
	log := n.awaitLog(testPod)
	if log.Name != k.process {
		t.Fatalf("the log is %v", log)
	}
	awaitFile(t, log.Path, "hello\n")

	n.Ensure(parse(t, "# a comment\n"+text), "c2")
	if s := n.Pods()[0]; s.Installed != "# a comment\n"+text || s.Cluster != "c2" || s.Health != first.Health || !slices.Equal(s.PIDs, first.PIDs) {
		t.Errorf("after a cosmetic edit: %+v", s)
	}

	second := n.run(k.pod(t, idle))
	if alive(first.PIDs[0]) || second.Restarts != 0 {
		t.Errorf("after an update: %+v, old process alive: %v", second, alive(first.PIDs[0]))
	}

	n.remove()
	for _, path := range []string{n.home(), log.Path, n.root.stateFile(testPod)} {
		if _, err := os.Stat(path); !os.IsNotExist(err) {
			t.Errorf("%s is left: %v", path, err)
		}
	}
	if alive(second.PIDs[0]) {
		t.Error("the process is left")
	}
	testrig.Eventually(t, "the copier to end", func() bool { return len(helperPIDs(n.cfg.Root)) == 0 })
}

func testKilledProcessReturnsWithoutItsLeftovers(t *testing.T, k kind) {
	n := startNode(t, Config{})
	m := n.ensure(k.pod(t, "sleep 600 & echo $! >> children; echo up; wait"))
	first := n.awaitHealth(m, nodeinfo.Passing)
	child := n.readChild("children")
	must(t, syscall.Kill(first.PIDs[0], syscall.SIGKILL))
	n.await("a restart", func(s Status) bool { return s.Restarts == 1 })
	if alive(child) {
		t.Error("the old process's child runs beside the new process")
	}
	wantContains(t, n.awaitHealth(m, nodeinfo.Passing).Message, "restarted after "+k.process+" was ended by signal 9 (killed); last output: up")
}

func testRestartPolicyNever(t *testing.T, k kind) {
	n := startNode(t, Config{})
	for code, want := range []nodeinfo.HealthStatus{nodeinfo.Passing, nodeinfo.Critical} {
		m := n.ensure(k.pod(t, fmt.Sprintf("echo ran >> runs%d; exit %[1]d", code), "    restart_policy: never"))
		n.awaitHealth(m, want)
		n.stop()
		n.start()
		s := n.awaitHealth(m, want)
		wantContains(t, s.Message, fmt.Sprint("exited with status ", code))
	}
	n.stop()
	if runs := read(n.home("runs0")) + read(n.home("runs1")); runs != "ran\nran\n" {
		t.Errorf("runs: %q", runs)
	}
}

func testStopIsTermToTheGroupThenKill(t *testing.T, k kind) {
	n := startNode(t, Config{Retain: time.Hour})
	marks := n.home("marks")
	// The main process ends at TERM. Its child notes the signal and stays.
	n.ensure(k.pod(t, `sh -c 'trap "echo term > `+marks+`" TERM; echo $$ > child; while :; do sleep 0.1; done' & wait`, "termination_grace_period: 1"))
	child := n.readChild("child")
	n.remove()
	if read(marks) != "term\n" || alive(child) {
		t.Errorf("marks %q, child alive: %v", read(marks), alive(child))
	}
}

func testLimitsAreWrittenBeforeTheProgramRuns(t *testing.T, k kind) {
	base := cgroupFolder(t)
	n := startNode(t, Config{Cgroup: base})
	lines := []string{"    cgroup: {memory: 1K}"}
	if k.seeing != nil {
		lines = append(lines, k.seeing(base))
	}
	s := n.run(k.pod(t, "cd "+filepath.Join(base, "pod-test-pod/run-main", k.leaf)+" && cat cgroup.procs memory.max > $POD_HOME/seen; "+idle, lines...))
	if enforced, _ := n.LimitsEnforced(); !enforced || read(n.home("seen")) != fmt.Sprint(s.PIDs[0], "1024") {
		t.Errorf("enforced %v, and the pod saw %q", enforced, read(n.home("seen")))
	}
	if enforced, why := startNode(t, Config{Cgroup: t.TempDir()}).LimitsEnforced(); enforced || why == "" {
		t.Errorf("with no cgroup: %v, %q", enforced, why)
	}
}

func testAgentKilledAtAnyInstantLeavesOneProcess(t *testing.T, k kind) {
	root := newRoot(t)
	var text string
	// Each agent is killed a little further into an update.
	for i := range 25 {
		text = k.pod(t, idle, fmt.Sprintf("config: {round: %d}", i))
		kill := startAgent(t, root, text)
		time.Sleep(time.Duration(i*max(1, k.slowness)) * 2 * time.Millisecond)
		kill()
	}
	n := startNode(t, Config{Root: root})
	if s := n.run(text); !slices.Equal(processesOf(n), s.PIDs) {
		t.Errorf("processes %v, status %+v", processesOf(n), s)
	}
}

func testAdoptionChangesNothing(t *testing.T, k kind) {
	n := startNode(t, Config{})
	m := n.ensure(k.pod(t, "[ -e once ] || { touch once; exit 1; }; "+idle, `status: {command: [sh, -c, 'echo >> "$POD_HOME/checks"']}`))
	before := n.awaitHealth(m, nodeinfo.Passing)
	helpers := helperPIDs(n.cfg.Root)
	n.stop()
	must(t, os.Remove(n.home("checks")))
	n.history()
	n.changes.Store(0)

	n.start()
	n.Ensure(m, "c1")
	awaitFile(t, n.home("checks"), "\n\n")
	if seen := n.history(); before.Restarts != 1 || n.changes.Load() != 0 || !reflect.DeepEqual(seen, []Status{before}) {
		t.Errorf("before %+v, then %+v", before, seen)
	}
	if now := helperPIDs(n.cfg.Root); len(now) != 1 || !slices.Equal(now, helpers) {
		t.Errorf("helpers %v, then %v", helpers, now)
	}
}

func testDeathWhileTheAgentIsDown(t *testing.T, k kind) {
	n := startNode(t, Config{})
	first := n.run(k.pod(t, "sleep 600 & echo $! >> children; wait"))
	child := n.readChild("children")
	n.stop()
	must(t, syscall.Kill(first.PIDs[0], syscall.SIGKILL)) // It stays a zombie.
	testrig.Eventually(t, "the process to die", func() bool { return !alive(first.PIDs[0]) })
	n.history()
	n.start()
	n.await("a restart", func(s Status) bool { return s.Restarts == 1 })
	if s := n.history()[0]; s.Health != nodeinfo.Critical || len(s.PIDs) != 0 || alive(child) {
		t.Errorf("the first status is %+v, or the old child runs", s)
	}
}

func testStrangerWithThePidIsLeftAlone(t *testing.T, k kind) {
	for name, change := range map[string]func(*process){
		"reboot":     func(p *process) { p.ID.Boot = "another" },
		"reused pid": func(p *process) { p.ID.Start-- },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			n := startNode(t, Config{})
			own, other := n.run(k.pod(t, idle)).PIDs[0], startStranger(t, nil)
			stranger := other.PID
			n.stop()
			must(t, syscall.Kill(own, syscall.SIGKILL))
			n.editState(func(state *podState) {
				state.Current.Processes[0].ID = other
				change(state.Current.Processes[0])
			})

			n.start()
			n.await("a new process", func(s Status) bool { return len(s.PIDs) == 1 && s.PIDs[0] != stranger })
			n.remove()
			if !alive(stranger) {
				t.Error("the stranger was killed")
			}
		})
	}
}

func testStopAll(t *testing.T, k kind) {
	n := startNode(t, Config{})
	m := n.ensure(k.pod(t, idle))
	n.awaitHealth(m, nodeinfo.Passing)
	if err := StopAll(t.Context(), n.cfg.Root); !errors.Is(err, ErrRootBusy) {
		t.Errorf("with a live agent: %v", err)
	}
	n.stop()
	must(t, StopAll(t.Context(), n.cfg.Root))
	if left := append(processesOf(n), helperPIDs(n.cfg.Root)...); len(left) > 0 {
		t.Errorf("left: %v", left)
	}
	n.start()
	if s := n.awaitHealth(m, nodeinfo.Passing); s.Restarts != 0 || s.Cluster != "c1" || !alive(s.PIDs[0]) {
		t.Errorf("the last known pod: %+v", s)
	}
}

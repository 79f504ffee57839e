package pods

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/dsfarm/dsfarm/internal/store/nodeinfo"
	"github.com/dsfarm/dsfarm/internal/testrig"
)

func TestRunUpdateRemove(t *testing.T) {
	t.Parallel()
	n := startNode(t, Config{})
	text := shell("echo hello; " + idle)
	first := n.run(text)
	if first.Installed != text || len(first.PIDs) != 1 || !alive(first.PIDs[0]) || first.Cluster != "c1" {
		t.Fatalf("status %+v", first)
	}
	files, err := LogFiles(n.cfg.Root, testPod)
	if err != nil || len(files) != 1 || files[0].Name != "main" {
		t.Fatalf("log files %v, %v", files, err)
	}
	awaitFile(t, files[0].Path, "hello\n")

	n.Ensure(parse(t, "# a comment\n"+text), "c2")
	if s := n.Pods()[0]; s.Installed != "# a comment\n"+text || s.Cluster != "c2" || s.Health != first.Health || !slices.Equal(s.PIDs, first.PIDs) {
		t.Errorf("after a cosmetic edit: %+v", s)
	}

	second := n.run(shell(idle))
	if alive(first.PIDs[0]) || second.Restarts != 0 {
		t.Errorf("after an update: %+v, old process alive: %v", second, alive(first.PIDs[0]))
	}

	n.remove()
	for _, path := range []string{n.home(), files[0].Path, n.root.stateFile(testPod)} {
		if _, err := os.Stat(path); !os.IsNotExist(err) {
			t.Errorf("%s is left: %v", path, err)
		}
	}
	if alive(second.PIDs[0]) {
		t.Error("the process is left")
	}
	testrig.Eventually(t, "the copier to end", func() bool { return len(helperPIDs(n.cfg.Root)) == 0 })
}

func TestEnvironment(t *testing.T) {
	t.Setenv("CONSUL_HTTP_TOKEN", "secret")
	n := startNode(t, Config{})
	s := n.run(`
id: test-pod
config: {level: info}
resource_limits: {cgroup: {cpus: 0.5, memory: 1K}}
launchables:
  main: {launchable_type: exec, command: [sleep, "600"], env: {a.b: c, POD_ID: other}}`)
	config := n.home("config", "test-pod_"+string(s.Wanted))
	user := ownAccount().Name
	want := []string{
		"CONFIG_PATH=" + config + ".yaml", "DSFARM_NODE=test-node", "ENTRY_POINT=sleep", "HOME=" + n.home(),
		"LAUNCHABLE_ID=main", "LAUNCHABLE_ROOT=" + n.home(), "LOGNAME=" + user, "PATH=" + defaultPath,
		"PLATFORM_CONFIG_PATH=" + config + ".platform.yaml", "POD_HOME=" + n.home(), "POD_ID=test-pod",
		"RESOURCE_LIMIT_PATH=" + config + ".limits.yaml", "RESTART_TIMEOUT=60", "USER=" + user, "a.b=c", "",
	}
	if got := strings.Split(read(fmt.Sprintf("/proc/%d/environ", s.PIDs[0])), "\x00"); !slices.Equal(got, want) {
		t.Errorf("environment\n%q, want\n%q", got, want)
	}
	wantContains(t, read(config+".yaml"), "level: info\n")
	wantContains(t, read(config+".limits.yaml"), "{cpus: 0.5, memory: 1024}")
	for _, pid := range append(helperPIDs(n.cfg.Root), s.PIDs...) {
		if strings.Contains(read(fmt.Sprintf("/proc/%d/environ", pid)), "CONSUL") {
			t.Errorf("process %d has the token", pid)
		}
		fds, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid))
		for _, fd := range fds {
			if target, _ := os.Readlink(fd); target == n.root.path("lock") {
				t.Errorf("process %d has the lock", pid)
			}
		}
	}
}

func TestKilledProcessReturnsWithoutItsLeftovers(t *testing.T) {
	t.Parallel()
	n := startNode(t, Config{})
	m := n.ensure(shell("sleep 600 & echo $! >> children; echo up; wait"))
	first := n.awaitHealth(m, nodeinfo.Passing)
	child := readPID(t, n.home("children"))
	must(t, syscall.Kill(first.PIDs[0], syscall.SIGKILL))
	n.await("a restart", func(s Status) bool { return s.Restarts == 1 })
	if alive(child) {
		t.Error("the old process's child runs beside the new process")
	}
	wantContains(t, n.awaitHealth(m, nodeinfo.Passing).Message, "restarted after main was ended by signal 9 (killed); last output: up")
}

func TestCrashLoopNeverPasses(t *testing.T) {
	t.Parallel()
	n := startNode(t, Config{})
	// Each life is long enough for the first to pass.
	n.ensure(shell(`cat "$CONFIG_PATH"; sleep 1; exit 3`, "config: {password: hunter2}"))
	n.await("two restarts", func(s Status) bool { return s.Restarts >= 2 })
	crashed := false
	for _, s := range n.history() {
		crashed = crashed || s.Health == nodeinfo.Critical
		if crashed && (s.Health != nodeinfo.Critical || s.Message != "main exited with status 3; last output: password: ***") {
			t.Errorf("after a crash: %+v", s)
		}
	}
	if !crashed {
		t.Error("it was never critical")
	}
	if s := n.run(shell(idle)); s.Restarts != 0 || s.Message != "" {
		t.Errorf("the next revision: %+v", s)
	}
}

func TestRestartPolicyNever(t *testing.T) {
	t.Parallel()
	n := startNode(t, Config{})
	for code, want := range []nodeinfo.HealthStatus{nodeinfo.Passing, nodeinfo.Critical} {
		m := n.ensure(shell(fmt.Sprintf("echo ran >> runs%d; exit %[1]d", code), "    restart_policy: never"))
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

func TestStopIsTermToTheGroupThenKill(t *testing.T) {
	t.Parallel()
	n := startNode(t, Config{})
	marks := filepath.Join(t.TempDir(), "marks")
	// The main process ends at TERM. Its child notes the signal and stays.
	n.ensure(shell(`sh -c 'trap "echo term > `+marks+`" TERM; echo $$ > child; while :; do sleep 0.1; done' & wait`, "termination_grace_period: 1"))
	child := readPID(t, n.home("child"))
	n.remove()
	if read(marks) != "term\n" || alive(child) {
		t.Errorf("marks %q, child alive: %v", read(marks), alive(child))
	}
}

func TestPodsAreIndependentAndTheLatestCallWins(t *testing.T) {
	t.Parallel()
	n := startNode(t, Config{})
	m := n.ensure(shell(`trap 'echo > stopping; until [ -e go ]; do sleep 0.05; done; exit' TERM; echo > up; sleep 600 & wait`))
	awaitFile(t, n.home("up"), "\n")
	n.Remove(testPod)
	awaitFile(t, n.home("stopping"), "\n")
	n.run(strings.Replace(shell(idle), string(testPod), "other-pod", 1))

	n.Ensure(m, "c1")
	must(t, os.WriteFile(n.home("go"), nil, 0o644))
	if s := n.awaitHealth(m, nodeinfo.Passing); s.Removing || !alive(s.PIDs[0]) || read(n.home("stopping")) == "" {
		t.Errorf("wanted again while stopping: %+v", s)
	}
}

func TestRefusedRevisionLeavesTheOldOne(t *testing.T) {
	t.Parallel()
	n := startNode(t, Config{})
	old := n.run(shell(idle))
	for text, want := range map[string]string{
		"id: test-pod\nlaunchables: {a: {launchable_type: docker}}":                       "it needs docker, and this agent's features are exec, hoist; change the manifest",
		"id: test-pod\nlaunchables: {a: {launchable_type: hoist, version: {id: x}}}":      "it needs hoist/version, and",
		"id: test-pod\nlaunchables: {a: {launchable_type: hoist, location: /a.tar.gz}}":   "start the location with file://",
		"id: test-pod\nlaunchables: {a: {launchable_type: ../exec}}":                      "it needs type/invalid, and",
		"id: test-pod\nlaunchables: {../a: {launchable_type: exec, command: [sleep]}}":    `launchable "../a" cannot run: its name`,
		"id: test-pod\nlaunchables: {a: {launchable_type: exec, command: [no-such-one]}}": "not in the pod's PATH",
		"id: test-pod\nlaunchables: {a: {launchable_type: exec, command: [/no/such]}}":    "no such file",
		shell(idle, "run_as: no-such-user"):                                               `"no-such-user"`,
	} {
		s := n.awaitHealth(n.ensure(text), nodeinfo.Critical)
		wantContains(t, s.Message, want)
		if !slices.Equal(s.PIDs, old.PIDs) || s.Installed != old.Installed {
			t.Errorf("%s: %+v", want, s)
		}
	}
	if s := n.run(shell(idle)); !slices.Equal(s.PIDs, old.PIDs) {
		t.Errorf("going back restarted the pod: %+v", s)
	}
}

func TestRunAs(t *testing.T) {
	t.Parallel()
	n := startNode(t, Config{})
	if os.Geteuid() != 0 {
		wantContains(t, n.awaitHealth(n.ensure(shell(idle, "run_as: root")), nodeinfo.Critical).Message, `run_as "root" is refused`)
		return
	}
	// The user plants a link where the next revision's launchable would go.
	outside := t.TempDir()
	m := n.ensure(shell(`ln -s `+outside+` side; mv config gone; cat "$CONFIG_PATH" > /dev/stdout; `+idle, "run_as: nobody", "config: {a: b}"))
	nobody, err := findAccount("nobody")
	must(t, err)
	s := n.awaitHealth(m, nodeinfo.Passing)
	wantContains(t, read(fmt.Sprintf("/proc/%d/status", s.PIDs[0])),
		fmt.Sprintf("Uid:\t%d\t%[1]d\t%[1]d", nobody.UID), fmt.Sprintf("Gid:\t%d\t%[1]d\t%[1]d", nobody.GID), fmt.Sprintf("Groups:\t%d ", nobody.GID))
	awaitFile(t, n.root.path("logs", "test-pod", "main.log"), "a: b")

	location := fileURL(t, tarball(t, map[string]string{"bin/launch": "touch mine && " + idle}))
	side := n.ensure(strings.Replace(hoist(location, "run_as: nobody"), "app:", "side:", 1))
	wantContains(t, n.awaitHealth(side, nodeinfo.Critical).Message, "side is in the way")
	n.run(hoist(location, "run_as: nobody", `status: {command: [sh, -c, 'test -O app/current/mine']}`))
	must(t, os.WriteFile(filepath.Join(outside, "keep"), nil, 0o644))
	n.remove()
	if entries, _ := os.ReadDir(outside); len(entries) != 1 {
		t.Errorf("the link was followed: %v", entries)
	}
}

func TestLimitsAreWrittenBeforeTheProgramRuns(t *testing.T) {
	t.Parallel()
	base := t.TempDir()
	must(t, os.WriteFile(filepath.Join(base, "cgroup.controllers"), []byte("cpu memory\n"), 0o644))
	n := startNode(t, Config{Cgroup: base})
	s := n.run(shell("cd "+base+"/pod-test-pod/run-main && cat cgroup.procs memory.max > $POD_HOME/seen; "+idle, "    cgroup: {memory: 1K}"))
	if enforced, _ := n.LimitsEnforced(); !enforced || read(n.home("seen")) != fmt.Sprint(s.PIDs[0], "1024") {
		t.Errorf("enforced %v, and the pod saw %q", enforced, read(n.home("seen")))
	}
	if enforced, why := startNode(t, Config{Cgroup: t.TempDir()}).LimitsEnforced(); enforced || why == "" {
		t.Errorf("with no cgroup: %v, %q", enforced, why)
	}
}

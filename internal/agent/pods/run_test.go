package pods

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/dsfarm/dsfarm/internal/store/nodeinfo"
)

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
		"id: test-pod\nlaunchables: {a: {launchable_type: docker}}":                       "it needs docker, and this agent's features are exec, hoist, ",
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

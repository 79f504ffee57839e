package pods

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/dsfarm/dsfarm/internal/agent/pods/driver"
	"github.com/dsfarm/dsfarm/internal/store/nodeinfo"
	"github.com/dsfarm/dsfarm/internal/testrig"
)

// podUser is a user other than root.
func podUser(t *testing.T) driver.Account {
	t.Helper()
	user := ownAccount()
	if user.UID == 0 {
		var err error
		user, err = findAccount("nobody")
		must(t, err)
	}
	return user
}

// editState changes the state of a node whose Runner is stopped.
func (n *node) editState(edit func(*podState)) {
	n.t.Helper()
	state, err := n.root.readState(n.drivers, n.root.stateFile(testPod))
	must(n.t, err)
	edit(state)
	text, err := json.Marshal(state)
	must(n.t, err)
	must(n.t, os.WriteFile(n.root.stateFile(testPod), text, 0o600))
}

// reboot ends the pod's processes behind the agent's back, and dates them from another boot.
func (n *node) reboot() {
	n.t.Helper()
	n.stop()
	n.editState(func(state *podState) {
		for _, p := range state.Current.Processes {
			must(n.t, kill(n.t.Context(), p.ID))
			p.ID.Boot = "another"
		}
	})
	n.start()
}

func (n *node) liveFile(name string) string {
	return filepath.Join(n.root.rendered(testPod), "live", name)
}

func testPreflightTriesTheNewFiles(t *testing.T, k kind) {
	user, base := podUser(t), cgroupFolder(t)
	n := startNode(t, Config{Cgroup: base})
	fields := k.running(t, idle)
	pod := func(word string, memory int) string {
		// The file names another, which must be the staged one too.
		script := `part=$(cat "$0"); echo "$(id -u) $(cat "$CONFIG_PATH") in $part, pid $$"; grep -q good "$part"`
		return k.podWith(fields, fmt.Sprintf(`    preflight: [sh, -c, %q, "${{ files.main }}"]`, script), fmt.Sprint("    cgroup: {memory: ", memory, "}"),
			`files: {main: "${{ files.part }}", part: `+word+"}", "config: {is: "+word+"}", "run_as: "+user.Name)
	}
	good := pod("good", 1<<30+1)
	old := n.run(good)
	s := n.awaitHealth(n.ensure(pod("bad", 1<<30+2)), nodeinfo.Critical)
	wantContains(t, s.Message, fmt.Sprintf("launchable main: preflight exited with status 1; last output: %d is: bad in part, pid", user.UID))
	if !slices.Equal(s.PIDs, old.PIDs) || s.Installed != good || read(n.liveFile("part")) != "good" {
		t.Errorf("before %+v, then %+v with the file %q", old, s, read(n.liveFile("part")))
	}
	for group, want := range map[string]int{"pod-test-pod": 1<<30 + 1, "pod-test-pod+preflight": 1<<30 + 2} {
		if got := read(filepath.Join(base, group, "run-main", "memory.max")); got != fmt.Sprint(want) {
			t.Errorf("the limit of %s is %q", group, got)
		}
	}
	log := filepath.Join(n.cfg.Root, "logs", string(testPod), preflightStream+".log")
	testrig.Eventually(t, "two more attempts", func() bool { return strings.Count(read(log), "is: bad") > 2 })
	if now := n.Pods()[0].Message; now != s.Message {
		t.Errorf("the message changed with the output, to %q", now)
	}
}

func TestPreflightHasATimeLimitAndLeavesNothing(t *testing.T) {
	t.Parallel()
	n := startNode(t, Config{CommandTimeout: time.Second})
	m := n.ensure(shell(idle, `    preflight: [sh, -c, "setsid sleep 600 & echo $! >> children; exec sleep 600"]`))
	child := readPID(t, n.home("children"))
	s := n.awaitHealth(m, nodeinfo.Critical)
	wantContains(t, s.Message, "preflight did not end within 1s")
	testrig.Eventually(t, "its child to be killed", func() bool { return !alive(child) })
	if len(s.PIDs) > 0 {
		t.Errorf("the pod was started: %+v", s)
	}
}

func testInitRunsFirstAndInOrder(t *testing.T, k kind) {
	n := startNode(t, Config{})
	step := func(id, script string) string {
		return fmt.Sprintf("  %s:\n    launchable_type: %s\n    %s", id, k.launchableType, k.running(t, `cd "$POD_HOME"; `+script))
	}
	m := n.ensure(k.pod(t, "echo main >> order; "+idle, step("z", "echo z >> order"),
		step("a", "[ -e allowed ] || { echo not yet; exit 3; }; echo a >> order"), "init: [z, a]"))
	s := n.awaitHealth(m, nodeinfo.Critical)
	wantContains(t, s.Message, "init a", "exited with status 3; last output: not yet")
	if s.Installed != "" || read(n.home("order")) != "z\n" {
		t.Errorf("status %+v, order %q", s, read(n.home("order")))
	}
	must(t, os.WriteFile(n.home("allowed"), nil, 0o644))
	if s = n.awaitHealth(m, nodeinfo.Passing); s.Message != "" || s.Installed != m.Text {
		t.Errorf("status %+v", s)
	}
	awaitFile(t, n.home("order"), "z\na\nmain\n")

	// Neither a new agent nor a crash repeats it, but a reboot does.
	n.stop()
	n.start()
	must(t, syscall.Kill(s.PIDs[0], syscall.SIGKILL))
	awaitFile(t, n.home("order"), "z\na\nmain\nmain\n")
	n.reboot()
	awaitFile(t, n.home("order"), "z\na\nmain\nmain\nz\na\nmain\n")
}

func TestFailingInitDoesNotHoldUpTheNextRevision(t *testing.T) {
	t.Parallel()
	n := startNode(t, Config{})
	n.awaitHealth(n.ensure(shell(idle, "  setup: {launchable_type: exec, command: [false]}", "init: [setup]")), nodeinfo.Critical)
	// This revision is refused at first, so the agent falls back on the one that cannot start.
	m := n.ensure(shell(idle, "    preflight: [test, -e, allowed]"))
	n.awaitHealth(m, nodeinfo.Critical)
	must(t, os.WriteFile(n.home("allowed"), nil, 0o644))
	n.awaitHealth(m, nodeinfo.Passing)
}

// withChild is a script that notes each signal, as does its child, in the file marks.
func withChild(signal, marks string) string {
	return fmt.Sprintf(`sh -c 'trap "echo child >> %[2]s" %[1]s TERM; echo $$ > child; while :; do sleep 0.1; done' & `+
		`trap "echo main >> %[2]s" %[1]s; trap "echo term >> %[2]s" TERM; echo > ready; while :; do sleep 0.1; done`, signal, marks)
}

func testStopSignalGoesToTheMainProcess(t *testing.T, k kind) {
	n := startNode(t, Config{Retain: time.Hour})
	marks := n.home("marks")
	s := n.run(k.pod(t, withChild("USR1", marks), "    stop_signal: USR1", "termination_grace_period: 2"))
	child := n.readChild("child")
	awaitFile(t, n.home("ready"), "\n")
	n.remove()
	if read(marks) != "main\n" || alive(child) || alive(s.PIDs[0]) {
		t.Errorf("marks %q, child alive: %v, main alive: %v", read(marks), alive(child), alive(s.PIDs[0]))
	}
}

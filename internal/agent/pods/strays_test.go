package pods

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/dsfarm/dsfarm/internal/agent/proc"
	"github.com/dsfarm/dsfarm/internal/store/nodeinfo"
)

// startStranger starts a process that has no mark.
func startStranger(t *testing.T, output *os.File, env ...string) proc.ID {
	t.Helper()
	id, err := proc.Start(proc.Command{Args: []string{"/bin/sleep", "600"}, Env: env, Dir: "/"}, output, func(proc.ID) error { return nil })
	must(t, err)
	t.Cleanup(func() { must(t, kill(context.Background(), id)) })
	return id
}

// escape starts a process that keeps nothing of its parent's group, environment
// or output, as a forking daemon does. It adds its pid to a file in the home.
func escape(file string) string {
	return fmt.Sprintf(`setsid env -i sh -c 'echo $$ >> "$0"; exec sleep 600' "$POD_HOME/%s" >/dev/null 2>&1 & `, file)
}

// crash kills the pod's first process, and waits for its successor.
func (n *node) crash() {
	n.t.Helper()
	// A pid is listed a moment before its process gets its command, and with that its mark.
	before := n.await("a process", func(s Status) bool { return len(s.PIDs) > 0 && proc.ID{PID: s.PIDs[0]}.Mark() != 0 })
	must(n.t, syscall.Kill(before.PIDs[0], syscall.SIGKILL))
	n.await("a restart", func(s Status) bool { return s.Restarts > before.Restarts })
}

func TestEscapedProcessesEndWithTheirParentAndNoOtherDoes(t *testing.T) {
	t.Parallel()
	text := hoist(fileURL(t, tarball(t, map[string]string{
		"bin/launch/a": escape("a") + idle, "bin/launch/b": escape("b") + idle, "bin/enable": escape("script"),
	})))
	n, neighbour := startNode(t, Config{}), startNode(t, Config{})
	neighbour.ensure(text)
	n.run(text)
	a, b, script := readPID(t, n.home("a")), readPID(t, n.home("b")), readPID(t, n.home("script"))
	must(t, os.Remove(n.home("a")))

	n.crash()
	if alive(a) || !alive(b) || !alive(script) {
		t.Errorf("after a's restart, these run: a's %v, b's %v, the script's %v", alive(a), alive(b), alive(script))
	}
	a = readPID(t, n.home("a"))
	n.remove()
	if alive(a) || alive(b) || alive(script) {
		t.Errorf("after the removal, these run: a's %v, b's %v, the script's %v", alive(a), alive(b), alive(script))
	}
	if !alive(readPID(t, neighbour.home("a"))) {
		t.Error("another root's process was stopped")
	}
}

func TestAnEscapedProcessGetsTermAndThenKill(t *testing.T) {
	t.Parallel()
	n := startNode(t, Config{})
	n.ensure(shell(`setsid sh -c 'trap "echo term > got" TERM; echo $$ > child; while :; do sleep 0.1; done' & `+idle, "termination_grace_period: 2"))
	child := readPID(t, n.home("child"))
	n.run(shell(idle))
	if read(n.home("got")) != "term\n" || alive(child) {
		t.Errorf("it got %q, and runs: %v", read(n.home("got")), alive(child))
	}
}

func TestAProcessWithNoMarkIsKnownByItsOutputOrEnvironment(t *testing.T) {
	t.Parallel()
	n := startNode(t, Config{})
	own := n.run(shell(idle)).PIDs[0]
	pipe, err := os.OpenFile(n.root.logs().Pipe(testPod, "main"), os.O_WRONLY, 0)
	must(t, err)
	byOutput := startStranger(t, pipe)
	must(t, pipe.Close())
	var env []string
	for name, value := range (proc.ID{PID: own}).Env() {
		env = append(env, name+"="+value)
	}
	byEnv, operator := startStranger(t, nil, env...), startStranger(t, nil, "POD_ID="+string(testPod), "POD_HOME="+n.home())

	n.crash()
	if byOutput.Alive() || byEnv.Alive() {
		t.Errorf("after a restart, these run: by output %v, by environment %v", byOutput.Alive(), byEnv.Alive())
	}
	n.remove()
	if !operator.Alive() {
		t.Error("a process that only names the pod was stopped")
	}
}

func TestARestartEmptiesTheCgroupAndAKillForMemoryIsNamed(t *testing.T) {
	t.Parallel()
	base := cgroupFolder(t)
	n := startNode(t, Config{Cgroup: base})
	m := n.ensure(shell(idle, "    cgroup: {memory: 32M}"))
	n.awaitHealth(m, nodeinfo.Passing)
	member, leaf := startStranger(t, nil), filepath.Join(base, "pod-test-pod", "run-main")
	must(t, os.WriteFile(filepath.Join(leaf, "cgroup.procs"), fmt.Appendln(nil, member.PID), 0o644))
	must(t, os.WriteFile(filepath.Join(leaf, "memory.events"), []byte("max 9\noom 2\noom_kill 1\noom_group_kill 0\n"), 0o644))

	n.crash()
	wantContains(t, n.Pods()[0].Message, "main ran out of memory, with a limit of 32", "signal 9")
	if member.Alive() {
		t.Error("a process is left in the cgroup")
	}
	n.crash()
	wantContains(t, n.Pods()[0].Message, "main was ended by signal 9")
}

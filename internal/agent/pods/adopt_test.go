package pods

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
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
)

const agentArg = "run-as-agent"

// TestMain lets this program stand in for an agent, so that tests can kill one.
func TestMain(m *testing.M) {
	if len(os.Args) != 4 || os.Args[1] != agentArg {
		// These tests mostly wait, so more can run at once than there are cores.
		if err := flag.Set("test.parallel", "6"); err != nil {
			panic(err)
		}
		os.Exit(m.Run())
	}
	wanted, err := manifest.Parse([]byte(os.Args[3]))
	if err != nil {
		panic(err)
	}
	r, err := Open(Config{Root: os.Args[2], LogBytes: 1000})
	if err != nil {
		panic(err)
	}
	fmt.Println("opened")
	r.Ensure(wanted, "c1")
	r.Run(context.Background())
}

func startAgent(t *testing.T, root, text string) (kill func()) {
	t.Helper()
	agent := testrig.StartProcess(t, exec.Command(os.Args[0], agentArg, root, text))
	agent.WaitForOutput("opened")
	return func() {
		agent.Signal(syscall.SIGKILL)
		agent.Wait()
	}
}

// processesOf lists the live processes that have a pod's environment.
func processesOf(n *node) []int {
	paths, _ := filepath.Glob("/proc/[0-9]*/environ")
	var pids []int
	for _, path := range paths {
		var pid int
		if _, err := fmt.Sscanf(path, "/proc/%d/", &pid); err == nil && strings.Contains(read(path), "POD_HOME="+n.home()+"\x00") {
			pids = append(pids, pid)
		}
	}
	return pids
}

func TestAgentKilledAtAnyInstantLeavesOneProcess(t *testing.T) {
	t.Parallel()
	root := newRoot(t)
	var text string
	// Each agent is killed a little further into an update.
	for i := range 25 {
		text = shell(idle, fmt.Sprintf("config: {round: %d}", i))
		kill := startAgent(t, root, text)
		time.Sleep(time.Duration(i) * 2 * time.Millisecond)
		kill()
	}
	n := startNode(t, Config{Root: root})
	if s := n.run(text); !slices.Equal(processesOf(n), s.PIDs) {
		t.Errorf("processes %v, status %+v", processesOf(n), s)
	}
}

func TestAdoptionChangesNothing(t *testing.T) {
	t.Parallel()
	n := startNode(t, Config{})
	m := n.ensure(shell("[ -e once ] || { touch once; exit 1; }; "+idle, `status: {command: [sh, -c, "echo >> checks"]}`))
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

func TestOutputOutlivesAgentAndCopier(t *testing.T) {
	t.Parallel()
	root := newRoot(t)
	home, log := filepath.Join(root, "pods", "test-pod"), filepath.Join(root, "logs", "test-pod", "main.log")
	step := func(name string) { must(t, os.WriteFile(filepath.Join(home, name), nil, 0o644)) }
	text := shell(`after() { until [ -e $1 ]; do sleep 0.02; done; }; echo $$ > pid; echo up; after a; seq 50000; after b; echo alone && echo > wrote; ` + idle)
	kill := startAgent(t, root, text)
	awaitFile(t, log, "up\n")
	kill()

	step("a")
	testrig.Eventually(t, "rotated output", func() bool { return strings.HasSuffix(read(log+".1")+read(log), "49999\n50000\n") })
	files, _ := filepath.Glob(log + "*")
	if len(files) != 3 || slices.ContainsFunc(files, func(path string) bool { return len(read(path)) > 1000 }) {
		t.Errorf("log files: %v", files)
	}

	must(t, syscall.Kill(helperPIDs(root)[0], syscall.SIGKILL))
	testrig.Eventually(t, "the copier to die", func() bool { return len(helperPIDs(root)) == 0 })
	step("b")
	awaitFile(t, filepath.Join(home, "wrote"), "\n")
	n := startNode(t, Config{Root: root})
	awaitFile(t, log, "alone\n")
	if s := n.run(text); s.PIDs[0] != readPID(t, n.home("pid")) || s.Restarts != 0 {
		t.Errorf("status %+v", s)
	}
}

func TestDeathWhileTheAgentIsDown(t *testing.T) {
	t.Parallel()
	n := startNode(t, Config{})
	first := n.run(shell("sleep 600 & echo $! >> children; wait"))
	n.stop()
	must(t, syscall.Kill(first.PIDs[0], syscall.SIGKILL)) // It stays a zombie.
	testrig.Eventually(t, "the process to die", func() bool { return !alive(first.PIDs[0]) })
	n.history()
	n.start()
	n.await("a restart", func(s Status) bool { return s.Restarts == 1 })
	if s := n.history()[0]; s.Health != nodeinfo.Critical || len(s.PIDs) != 0 || alive(readPID(t, n.home("children"))) {
		t.Errorf("the first status is %+v, or the old child runs", s)
	}
}

func TestStrangerWithThePidIsLeftAlone(t *testing.T) {
	t.Parallel()
	for name, change := range map[string]func(*process){
		"reboot":     func(p *process) { p.ID.Boot = "another" },
		"reused pid": func(p *process) { p.ID.Start-- },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			n := startNode(t, Config{})
			stranger := n.run(shell(idle)).PIDs[0]
			t.Cleanup(func() { _ = syscall.Kill(stranger, syscall.SIGKILL) })
			n.stop()
			state, err := n.root.readState(n.drivers, n.root.stateFile(testPod))
			must(t, err)
			change(state.Current.Processes[0])
			text, err := json.Marshal(state)
			must(t, err)
			must(t, os.WriteFile(n.root.stateFile(testPod), text, 0o600))

			n.start()
			n.await("a new process", func(s Status) bool { return len(s.PIDs) == 1 && s.PIDs[0] != stranger })
			if n.remove(); !alive(stranger) {
				t.Error("the stranger was killed")
			}
		})
	}
}

func TestStopAll(t *testing.T) {
	t.Parallel()
	n := startNode(t, Config{})
	m := n.ensure(shell(idle))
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

func TestOpenRefuses(t *testing.T) {
	t.Parallel()
	if _, err := Open(Config{Root: startNode(t, Config{}).cfg.Root}); !errors.Is(err, ErrRootBusy) {
		t.Errorf("a second agent: %v", err)
	}
	unknownType := base64.StdEncoding.EncodeToString([]byte("{id: a, launchables: {a: {launchable_type: newer}}}"))
	for _, c := range []struct{ file, text, want string }{
		{"format", "2\n", "has state format 2 and this version reads format 1"},
		{"state/a.json", "{", "a.json"},
		{"state/a.json", fmt.Sprintf(`{"wanted":%q,"current":{"manifest":%[1]q}}`, unknownType), "no driver"},
		{"state/a.json", "{}", "not the state of that pod"},
	} {
		root := t.TempDir()
		must(t, os.Mkdir(filepath.Join(root, "state"), 0o700))
		must(t, os.WriteFile(filepath.Join(root, c.file), []byte(c.text), 0o600))
		_, err := Open(Config{Root: root})
		wantContains(t, fmt.Sprint(err), c.want)
	}
}

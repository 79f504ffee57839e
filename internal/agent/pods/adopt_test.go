package pods

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/dsfarm/dsfarm/internal/spec/manifest"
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
	r, err := Open(Config{Root: os.Args[2], LogBytes: 1000, OCIRuntime: testRuntime})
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
	if len(files) != 3 || slices.ContainsFunc(files, func(path string) bool {
		return len(read(path)) > 1000+len("50000\n") || !strings.HasSuffix(read(path), "\n")
	}) {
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

func TestOpenRefuses(t *testing.T) {
	t.Parallel()
	if _, err := Open(Config{Root: startNode(t, Config{}).cfg.Root}); !errors.Is(err, ErrRootBusy) {
		t.Errorf("a second agent: %v", err)
	}
	root := t.TempDir()
	must(t, os.WriteFile(filepath.Join(root, "format"), []byte("2\n"), 0o600))
	_, err := Open(Config{Root: root})
	wantContains(t, fmt.Sprint(err), "has state format 2 and this version reads format 1")
}

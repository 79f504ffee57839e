package pods

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/dsfarm/dsfarm/internal/testrig"
)

// onRequest is a script that runs each command once the file with its number is in the home.
func onRequest(commands ...string) (script string) {
	for _, command := range commands {
		script += "i=$((i+1)); until [ -e $i ]; do sleep 0.02; done; " + command + "; "
	}
	return script + idle
}

func TestOutputReturnsAfterItsFilesAreDeleted(t *testing.T) {
	t.Parallel()
	n := startNode(t, Config{})
	n.run(shell(onRequest("echo 1", "echo 2", "echo 3")))
	n.stop()
	log := n.root.path("logs", "test-pod", "main.log")
	for step, path := range []string{log, filepath.Dir(log), n.root.path("logs")} {
		number := string(rune('1' + step))
		must(t, os.RemoveAll(path))
		must(t, os.WriteFile(n.home(number), nil, 0o644))
		awaitFile(t, log, number+"\n")
	}
}

func TestRotationWaitsForTheEndOfALine(t *testing.T) {
	t.Parallel()
	n := startNode(t, Config{LogBytes: 20})
	n.run(shell(onRequest(`printf 'first line\nsecond'`, `printf ' line, which is long\nthird line\n'`)))
	log := n.root.path("logs", "test-pod", "main.log")
	must(t, os.WriteFile(n.home("1"), nil, 0o644))
	awaitFile(t, log, "second")
	must(t, os.WriteFile(n.home("2"), nil, 0o644))
	awaitFile(t, log, "third line\n")
	if older, current := read(log+".1"), read(log); older != "first line\nsecond line, which is long\n" || current != "third line\n" {
		t.Errorf("the files hold %q and %q", older, current)
	}
}

func TestUpgradeReplacesTheCopier(t *testing.T) {
	t.Parallel()
	root, older := newRoot(t), filepath.Join(t.TempDir(), "older")
	// Were this process to write the file, another test's child could hold it open.
	must(t, exec.Command("cp", os.Args[0], older).Run())
	text := shell("echo before; " + onRequest("echo after"))
	agent := testrig.StartProcess(t, exec.Command(older, agentArg, root, text))
	log := filepath.Join(root, "logs", "test-pod", "main.log")
	awaitFile(t, log, "before\n")
	old := helperPIDs(root)
	agent.Signal(os.Kill)
	agent.Wait()

	n := startNode(t, Config{Root: root})
	testrig.Eventually(t, "a new copier", func() bool { now := helperPIDs(root); return len(now) == 1 && !slices.Equal(now, old) })
	must(t, os.WriteFile(n.home("1"), nil, 0o644))
	if got := awaitFile(t, log, "after\n"); strings.Count(got, "before") != 1 || alive(old[0]) {
		t.Errorf("the log holds %q, and the old copier is alive: %t", got, alive(old[0]))
	}
}

func TestOutputIsCopiedThoughTheCopierCannotBeRecorded(t *testing.T) {
	t.Parallel()
	n := startNode(t, Config{})
	must(t, os.MkdirAll(n.root.path("pipes", "copier.json", "in the way"), 0o755))
	n.run(shell("echo hello; " + idle))
	awaitFile(t, n.root.path("logs", "test-pod", "main.log"), "hello\n")
}

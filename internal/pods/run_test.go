package pods

import (
	"os"
	"slices"
	"testing"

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
	for _, path := range []string{n.home(), files[0].Path, n.root.record(testPod)} {
		if _, err := os.Stat(path); !os.IsNotExist(err) {
			t.Errorf("%s is left: %v", path, err)
		}
	}
	if alive(second.PIDs[0]) {
		t.Error("the process is left")
	}
	testrig.Eventually(t, "the copier to end", func() bool { return len(HelperPIDs(n.cfg.Root)) == 0 })
}

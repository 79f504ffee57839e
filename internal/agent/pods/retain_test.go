package pods

import (
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/dsfarm/dsfarm/internal/testrig"
	"github.com/dsfarm/dsfarm/pkg/types"
)

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// retire runs and removes a pod, and moves its removal into the past.
func (n *node) retire(id types.PodID, ago time.Duration) {
	n.t.Helper()
	n.ensure(strings.Replace(shell("echo run >> data; "+idle), string(testPod), string(id), 1))
	awaitFile(n.t, n.root.path("pods", string(id), "data"), "run")
	n.Remove(id)
	testrig.Eventually(n.t, "the pod to go", func() bool { return len(n.Pods()) == 0 })
	must(n.t, os.Chtimes(n.root.retainedFile(id), time.Time{}, time.Now().Add(-ago)))
}

func (n *node) awaitDeleted(id types.PodID) {
	n.t.Helper()
	testrig.Eventually(n.t, "the files to go", func() bool { return !n.root.isRetained(id) })
	for _, path := range []string{n.root.home(id), n.root.doomedHome(id), n.root.path("logs", string(id))} {
		if exists(path) {
			n.t.Errorf("%s is left", path)
		}
	}
}

func TestRetainedFilesComeBackOrExpire(t *testing.T) {
	t.Parallel()
	n := startNode(t, Config{Retain: time.Hour})
	n.retire(testPod, time.Minute)
	n.retire("expired", time.Minute)
	n.stop()
	must(t, os.Chtimes(n.root.retainedFile("expired"), time.Time{}, time.Now().Add(-2*time.Hour)))
	n.start()
	n.awaitDeleted("expired")

	n.run(shell("echo again >> data; " + idle))
	if got := read(n.home("data")); got != "run\nagain\n" || n.root.isRetained(testPod) {
		t.Errorf("the data is %q, and still retained: %v", got, n.root.isRetained(testPod))
	}
}

func TestUnderPressureTheOldestFilesGoUntilThereIsRoom(t *testing.T) {
	t.Parallel()
	root := rootDir(newRoot(t))
	var pressed atomic.Bool
	n := startNode(t, Config{Root: string(root), Retain: time.Hour, ShortOfDisk: func() bool { return pressed.Load() && exists(root.home("older")) }})
	n.retire("newer", time.Minute)
	n.retire("older", 2*time.Minute)
	n.stop()
	pressed.Store(true)
	n.start()
	n.awaitDeleted("older")
	n.stop()
	if !exists(root.home("newer")) {
		t.Error("the newer files went too")
	}
}

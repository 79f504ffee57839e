package pods

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/dsfarm/dsfarm/internal/spec/manifest"
	"github.com/dsfarm/dsfarm/internal/store/nodeinfo"
	"github.com/dsfarm/dsfarm/internal/testrig"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// journaled is a pod that notes its start and its end, which takes it a moment.
func journaled(journal, id, linger string, more ...string) string {
	script := fmt.Sprintf(`trap 'sleep %[3]s; printf "%[2]s- " >> %[1]s; exit' TERM; printf "%[2]s+ " >> %[1]s; while :; do sleep 600 & wait; done`, journal, id, linger)
	return strings.Replace(shell(script, more...), string(testPod), id, 1)
}

func (n *node) awaitMessage(id types.PodID, health nodeinfo.HealthStatus, text string) Status {
	n.t.Helper()
	return n.await(text, func(s Status) bool { return s.ID == id && s.Health == health && strings.Contains(s.Message, text) })
}

func TestPodsStartInOrderAndStopInReverse(t *testing.T) {
	t.Parallel()
	n, journal := startNode(t, quick), filepath.Join(t.TempDir(), "journal")
	ready := journal + ".ready"
	app := n.ensure(journaled(journal, "app", "0.3", "requires: [ship]"))
	n.awaitMessage("app", nodeinfo.Critical, "waiting for pod ship, which it requires and which is not on this node")
	n.ensure(journaled(journal, "ship", "0", fmt.Sprintf("status: {command: [test, -e, %s]}", ready)))
	n.awaitMessage("app", nodeinfo.Critical, "is critical")
	must(t, os.WriteFile(ready, nil, 0o644))
	n.awaitHealth(app, nodeinfo.Passing)

	n.Suspend([]nodeinfo.Suspension{{Until: time.Now().Add(time.Hour)}})
	n.awaitMessage("ship", nodeinfo.Unknown, nodeinfo.AllStopped)
	n.Suspend(nil)
	n.awaitHealth(app, nodeinfo.Passing)

	n.Remove("ship")
	wantContains(t, n.awaitMessage("ship", nodeinfo.Unknown, "required by app").Warning, "pod ship has no intent")
	n.Remove("app")
	testrig.Eventually(t, "the pods to go", func() bool { return len(n.Pods()) == 0 })
	if got, want := read(journal), strings.Repeat("ship+ app+ app- ship- ", 2); got != want {
		t.Errorf("the journal is %q, want %q", got, want)
	}
}

func TestAPodThatHasStartedNoLongerWaits(t *testing.T) {
	t.Parallel()
	n, journal := startNode(t, quick), filepath.Join(t.TempDir(), "journal")
	n.ensure(journaled(journal, "ship", "0"))
	n.run(journaled(journal, "app", "0", "requires: [ship]"))
	n.Suspend([]nodeinfo.Suspension{{Pod: "ship", Until: time.Now().Add(time.Hour)}})
	n.awaitMessage("ship", nodeinfo.Unknown, nodeinfo.AllStopped)
	app := n.run(journaled(journal, "app", "0", "requires: [ship]", "config: {version: 2}"))
	if got, want := read(journal), "ship+ app+ ship- app- app+ "; got != want {
		t.Errorf("the journal is %q, want %q", got, want)
	}

	n.stop()
	must(t, syscall.Kill(app.PIDs[0], syscall.SIGKILL))
	testrig.Eventually(t, "its end", func() bool { return !alive(app.PIDs[0]) })
	must(t, os.Remove(n.root.stateFile("ship"))) // or it would start, as this agent knows of no suspension
	n.start()
	awaitFile(t, journal, "app+ app+ ")
}

func TestPodsInACycleStartAndStop(t *testing.T) {
	t.Parallel()
	n, journal := startNode(t, Config{}), filepath.Join(t.TempDir(), "journal")
	both := []*manifest.Manifest{n.ensure(journaled(journal, "a", "0", "requires: [b]")), n.ensure(journaled(journal, "b", "0", "requires: [a]"))}
	for _, m := range both {
		n.awaitHealth(m, nodeinfo.Passing)
	}
	n.Remove("a")
	n.Remove("b")
	testrig.Eventually(t, "the pods to go", func() bool { return len(n.Pods()) == 0 })
}

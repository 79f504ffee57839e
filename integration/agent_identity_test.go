package integration

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/dsfarm/dsfarm/internal/testrig"
)

func TestACopiedRootNeverSharesASession(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	web1, clone := f.startNode("web1"), f.newNode("web1")
	f.must(exec.Command("cp", "-a", web1.root+"/.", clone.root).Run())
	before := f.Snapshot("")
	clone.start()
	if code := clone.Wait(); code != 1 {
		t.Errorf("the copy exited with %d", code)
	}
	wantText(t, clone.Output(), "already has a live agent", "is a copy")
	f.wantUntouched(before)

	// At the original's path, a copy cannot be told from a reboot, so it waits for the lock to end.
	web1.end(syscall.SIGKILL)
	old := web1.session()
	f.must(os.Rename(web1.root, filepath.Join(t.TempDir(), "original")))
	f.must(exec.Command("cp", "-a", clone.root, web1.root).Run())
	web1.start()
	web1.WaitForOutput("for the lock of an earlier agent")
	f.destroySession(old)
	web1.waitAlive()
}

func TestAnAgentWithANewPrefixLeavesItsOldFleet(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	web1 := f.startNode("web1")
	old := web1.session()
	web1.end(syscall.SIGTERM)
	web1.start("--prefix", "new/")
	testrig.Eventually(t, "the node to join the new fleet", func() bool { return f.holder("new/dsfarm/alive/web1") != "" })
	if f.holder("new/dsfarm/alive/web1") == old {
		t.Fatal("one session holds the node's lock in both fleets")
	}
	f.waitGone("dsfarm/alive/web1")
}

func TestADamagedOrWipedRootGivesNoSecondCopy(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	web1, logs, other := f.startNode("web1"), f.newDaemon("logship"), f.newDaemon("other")
	for _, d := range []*daemon{logs, other} {
		f.Put("intent/web1/"+d.pod, d.manifest())
		web1.waitPassing(d.pod)
	}
	restartAfter := func(damage func() error) {
		web1.end(syscall.SIGKILL)
		f.must(damage())
		f.destroySession(web1.session())
		web1.start()
	}
	restartAfter(func() error {
		f.must(os.Truncate(filepath.Join(web1.root, "agent.json"), 0))
		return os.Truncate(filepath.Join(web1.root, "state", "logship.json"), 0)
	})
	logs.waitOne(web1, 2)
	other.wantUndisturbed(web1)

	restartAfter(func() error { return os.RemoveAll(web1.root) })
	logs.waitOne(web1, 3)
	other.waitOne(web1, 2)
}

func TestTheNodesNameIsTheRootsOrElseTheHosts(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	hostname, err := os.Hostname()
	f.must(err)
	unnamed := f.newNode(hostname)
	unnamed.Process = f.start("agent", "--root", unnamed.root)
	unnamed.waitAlive()

	web1 := f.startNode("web1")
	web1.end(syscall.SIGTERM)
	web1.Process = f.start("agent", "--root", web1.root)
	web1.catchUp()
}

func TestALabelFlagThatDiffersIsAWarningUntilItAgrees(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	f.label("role=db", "web1")
	web1 := f.startNode("web1", "--label", "role=web,az=a")
	web1.waitWarning("--label role=web is not applied, as the node has role=db")
	if output, code := f.run("label", "web1", "role=web"); code != 0 {
		t.Fatalf("the warning's remedy exited with %d: %s", code, output)
	}
	testrig.Eventually(t, "the warning to go", func() bool {
		return !strings.Contains(strings.Join(web1.record().Warnings, "\n"), "--label")
	})
}

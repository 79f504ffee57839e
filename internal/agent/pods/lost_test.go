package pods

import (
	"context"
	"encoding/base64"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/dsfarm/dsfarm/internal/agent/proc"
	"github.com/dsfarm/dsfarm/internal/store/nodeinfo"
)

func TestAnUnreadableStateCostsOnlyItsPod(t *testing.T) {
	t.Parallel()
	unknownType := base64.StdEncoding.EncodeToString([]byte("{id: test-pod, launchables: {a: {launchable_type: newer}}}"))
	for want, text := range map[string]string{
		"end of JSON":               "",
		"not the state of that pod": "{}",
		"no driver":                 fmt.Sprintf(`{"wanted":%q,"current":{"manifest":%[1]q}}`, unknownType),
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			n := startNode(t, Config{})
			m := n.ensure(shell(idle))
			other := n.run(strings.Replace(shell(idle), string(testPod), "other-pod", 1))
			old := n.awaitHealth(m, nodeinfo.Passing)
			n.stop()
			must(t, os.WriteFile(n.root.stateFile(testPod), []byte(text), 0o600))

			n.start()
			all := n.Pods()
			if len(all) != 2 || !slices.Equal(all[0].PIDs, other.PIDs) || all[1].Health != nodeinfo.Critical || !alive(old.PIDs[0]) {
				t.Fatalf("the pods are %+v", all)
			}
			wantContains(t, all[1].Message, "test-pod.json", want)
			if s := n.run(m.Text); !slices.Equal(processesOf(n), s.PIDs) {
				t.Errorf("processes %v, status %+v", processesOf(n), s)
			}
		})
	}
}

func TestAWipedRootGivesNoSecondCopy(t *testing.T) {
	t.Parallel()
	n := startNode(t, Config{})
	text := shell("echo up; " + idle)
	n.ensure(text)
	unwanted := n.run(strings.Replace(text, string(testPod), "other-pod", 1))
	n.run(text)
	copier := n.root.logs().Copier()
	n.stop()
	must(t, os.RemoveAll(n.cfg.Root))

	n.start()
	if s := n.run(text); !slices.Equal(processesOf(n), s.PIDs) {
		t.Errorf("processes %v, status %+v", processesOf(n), s)
	}
	awaitFile(t, n.root.path("logs", "test-pod", "main.log"), "up")
	if s := n.Pods()[0]; s.ID != unwanted.ID || s.Cluster != UnknownCluster || !alive(unwanted.PIDs[0]) || copier.Alive() {
		t.Errorf("the pod that nobody asked for is %+v; the old copier runs: %v", s, copier.Alive())
	}
	n.Remove(unwanted.ID)
	n.await("the other pod to go", func(Status) bool { return len(n.Pods()) == 1 })
	if alive(unwanted.PIDs[0]) {
		t.Error("the removed pod runs")
	}
}

func TestACopiedRootIsRefusedAndAMovedOneAdopts(t *testing.T) {
	t.Parallel()
	n := startNode(t, Config{})
	first := n.run(shell(idle))
	n.stop()
	copied := filepath.Join(t.TempDir(), "copy")
	must(t, exec.Command("cp", "-a", n.cfg.Root, copied).Run())
	_, err := Open(Config{Root: copied})
	wantContains(t, fmt.Sprint(err, StopAll(t.Context(), copied)), "is a copy of "+n.cfg.Root)
	if rootDir(copied).logs().Copier() != (proc.ID{}) {
		t.Error("the copy takes the original's copier for its own")
	}

	copier := n.root.logs().Copier()
	t.Cleanup(func() { must(t, kill(context.Background(), copier)) })
	must(t, os.RemoveAll(n.cfg.Root))
	t.Cleanup(func() { must(t, StopAll(context.Background(), copied)) })
	if s := startNode(t, Config{Root: copied}).run(shell(idle)); !slices.Equal(s.PIDs, first.PIDs) || !alive(first.PIDs[0]) {
		t.Errorf("the processes went from %v to %v", first.PIDs, s.PIDs)
	}
}

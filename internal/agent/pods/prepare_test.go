package pods

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/dsfarm/dsfarm/internal/store/nodeinfo"
	"github.com/dsfarm/dsfarm/internal/testrig"
)

func TestWhatWouldNotRunLeavesTheOldProcess(t *testing.T) {
	t.Parallel()
	n := startNode(t, Config{})
	packed := func(path string) string { return hoist(fileURL(t, tarball(t, map[string]string{path: idle}))) }
	old := n.run(packed("bin/launch"))
	long := strings.Repeat("x", 140_000)
	for text, want := range map[string]string{
		packed("app-2/bin/launch"): `but has "app-2/bin/launch"; name that in entry_points`,
		packed("data"):             fmt.Sprintf("revision %s had one", old.Wanted),
		strings.Replace(packed("data"), "app:", "other:", 1): "launchable other: the artifact has no entry point",
		shell(idle, "    env: {BIG: "+long+"}"):              "launchable main: an env entry is 140004 bytes",
		shell(long):                                          "launchable main: item 3 of the command is 140000 bytes",
		shell(idle, "status: {command: [echo, "+long+"]}"):   "status.command: item 2 of the command",
	} {
		s := n.awaitHealth(n.ensure(text), nodeinfo.Critical)
		wantContains(t, s.Message, want)
		if !slices.Equal(s.PIDs, old.PIDs) || !alive(old.PIDs[0]) || s.NoProcess {
			t.Errorf("%s: the processes went from %v to %v", want, old.PIDs, s.PIDs)
		}
	}
	if s := n.run(packed("app-2/bin/launch") + "    data_only: true"); len(s.PIDs) > 0 || s.NoProcess || s.Message != "" {
		t.Errorf("with data_only: %+v", s)
	}
}

func TestAFirstArtifactWithNoEntryPointRunsAndSaysSo(t *testing.T) {
	t.Parallel()
	n := startNode(t, Config{})
	nested := n.ensure(hoist(fileURL(t, tarball(t, map[string]string{"app-1/bin/launch": idle}))))
	wantContains(t, n.awaitHealth(nested, nodeinfo.Critical).Message, "app-1/bin/launch")
	for _, file := range []string{"first", "second"} {
		s := n.run(hoist(fileURL(t, tarball(t, map[string]string{file: ""}))))
		if !s.NoProcess || !strings.Contains(s.Message, "there is no process for app") {
			t.Errorf("status %+v", s)
		}
	}
}

func TestTheLongestNamesRunAndGo(t *testing.T) {
	t.Parallel()
	for _, length := range []int{1, 224, 225, 253} {
		t.Run(fmt.Sprint(length), func(t *testing.T) {
			t.Parallel()
			n := startNode(t, Config{Cgroup: cgroupFolder(t)})
			location := fileURL(t, tarball(t, map[string]string{"bin/launch": `cat "$CONFIG_PATH"; ` + idle}))
			m := n.ensure(fmt.Sprintf("{id: %s, config: {a: b}, launchables: {%s: {launchable_type: hoist, location: %q}}}",
				strings.Repeat("p", length), strings.Repeat("l", 253), location))
			first := n.awaitHealth(m, nodeinfo.Passing)
			awaitFile(t, n.awaitLog(m.ID).Path, "a: b")

			n.stop()
			n.start()
			if s := n.awaitHealth(m, nodeinfo.Passing); !slices.Equal(s.PIDs, first.PIDs) {
				t.Errorf("the processes went from %v to %v", first.PIDs, s.PIDs)
			}
			n.Remove(m.ID)
			testrig.Eventually(t, "the pod to go", func() bool { return len(n.Pods()) == 0 })
			if left, _ := filepath.Glob(n.root.path("*", "p*")); len(left) > 0 || alive(first.PIDs[0]) {
				t.Errorf("the process, or one of %v, is left", left)
			}
		})
	}
}

// cgroupFolder returns a plain folder that passes for a delegated cgroup.
func cgroupFolder(t *testing.T) string {
	t.Helper()
	base := t.TempDir()
	must(t, os.WriteFile(filepath.Join(base, "cgroup.controllers"), []byte("cpu memory\n"), 0o644))
	return base
}

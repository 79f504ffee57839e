package cgroup

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/dsfarm/dsfarm/internal/spec/manifest"
)

func folderWith(t *testing.T, controllers string) string {
	t.Helper()
	dir := t.TempDir()
	if err := write(dir, "cgroup.controllers", controllers); err != nil {
		t.Fatal(err)
	}
	return dir
}

func TestFind(t *testing.T) {
	mount := folderWith(t, "cpu memory")
	for membership, want := range map[string]string{
		"1:cpu:/x\n0::/system.slice/a.service/agent\n": filepath.Join(mount, "system.slice/a.service"),
		"0::/system.slice/a.service\n":                 "",
		"0::/\n":                                       "",
		"0::/../other/agent\n":                         "",
		"1:cpu:/agent\n":                               "",
	} {
		if got, err := Find(mount, membership); got != want || (err != nil) != (want == "") {
			t.Errorf("%q: %q, %v", membership, got, err)
		}
	}
	if _, err := Find(t.TempDir(), "0::/a/agent\n"); err == nil {
		t.Error("found a cgroup with no v2 mount")
	}
}

func TestOpenNeedsBothControllers(t *testing.T) {
	for _, controllers := range []string{"", "cpuset memory", "cpu"} {
		if _, err := Open(folderWith(t, controllers)); err == nil {
			t.Errorf("%q was enough", controllers)
		}
	}
}

func TestPlace(t *testing.T) {
	base := folderWith(t, "cpu io memory\n")
	tree, err := Open(base)
	if err != nil {
		t.Fatal(err)
	}
	m, err := manifest.Parse([]byte(`
id: web
resource_limits: {cgroup: {cpus: 1.5}}
launchables: {main: {launchable_type: exec, command: [x], cgroup: {cpus: 0.001, memory: 1M}}}`))
	if err != nil {
		t.Fatal(err)
	}
	leaf := tree.leaf("web", "main")
	if err := errors.Join(os.MkdirAll(leaf, 0o755), write(leaf, swapLimit, "max"), write(tree.pod("web"), swapLimit, "0")); err != nil {
		t.Fatal(err)
	}
	if err := tree.Place(42, m, &m.Launchables[0]); err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]string{
		"cgroup.subtree_control":           "+cpu +memory",
		"pod-web/cgroup.subtree_control":   "+cpu +memory",
		"pod-web/cpu.max":                  "150000 100000",
		"pod-web/memory.max":               "max",
		"pod-web/run-main/cpu.max":         "1000 100000",
		"pod-web/run-main/memory.max":      "1048576",
		"pod-web/memory.swap.max":          "max",
		"pod-web/run-main/memory.swap.max": "0",
		"pod-web/run-main/cgroup.procs":    "42",
	} {
		if got, err := os.ReadFile(filepath.Join(base, name)); string(got) != want {
			t.Errorf("%s: %q, %v", name, got, err)
		}
	}
}

func TestClear(t *testing.T) {
	tree := &Tree{base: t.TempDir()}
	if err := os.MkdirAll(filepath.Join(tree.pod("web"), "run-main"), 0o755); err != nil {
		t.Fatal(err)
	}
	for range 2 {
		err := tree.Clear("web")
		if left, _ := os.ReadDir(tree.base); err != nil || len(left) > 0 {
			t.Errorf("left %v, %v", left, err)
		}
	}
}

//go:build containers

package pods

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/dsfarm/dsfarm/internal/spec/manifest"
	"github.com/dsfarm/dsfarm/internal/testrig"
)

func init() { testRuntime = "runc" }

var oci = kind{
	launchableType: manifest.OCI,
	running: func(t *testing.T, script string) string {
		return inImage(pushBusybox(t, testrig.StartRegistry(t)).Pinned, script)
	},
	broken: func(t *testing.T) (string, string) {
		return "image: " + testrig.StartRegistry(t).Host + "/app:absent", "no such image"
	},
	process:  "main",
	seeing:   func(dir string) string { return fmt.Sprintf("    mounts: [{source: %s, target: %[1]s}]", dir) },
	leaf:     "container",
	slowness: 15,
}

func TestContainerDriver(t *testing.T) {
	t.Parallel()
	oci.test(t)
}

func inImage(reference, script string) string {
	return fmt.Sprintf("image: %s\n    command: [sh, -c, %q]", reference, script)
}

// pushBusybox stores an image with more layers on top of busybox.
func pushBusybox(t *testing.T, r *testrig.Registry, more ...[]byte) testrig.Pushed {
	t.Helper()
	return r.Push("app:v1", testrig.Image{Layers: append([][]byte{testrig.BusyboxLayer(t)}, more...)})
}

// pidsWith lists the processes whose command line, with spaces in it, holds text.
func pidsWith(text string) (pids []int) {
	paths, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	for _, path := range paths {
		var pid int
		if _, err := fmt.Sscanf(path, "/proc/%d/", &pid); err == nil && strings.Contains(strings.ReplaceAll(read(path), "\x00", " "), text) {
			pids = append(pids, pid)
		}
	}
	return pids
}

func (n *node) keepers() []int { return pidsWith("dsfarm-keeper " + n.cfg.Root + "/") }

func (n *node) list(names ...string) []string {
	paths, _ := filepath.Glob(filepath.Join(n.root.path(names...), "*"))
	return paths
}

// cgroupsOf returns the folders of the cgroups that a runtime has made for a process.
func cgroupsOf(t *testing.T, pid int) (dirs []string) {
	t.Helper()
	_, rest, _ := strings.Cut(read(fmt.Sprintf("/proc/%d/cgroup", pid)), "/dsfarm-")
	name, _, _ := strings.Cut("dsfarm-"+rest, "\n")
	// Those of other tests come and go meanwhile.
	must(t, filepath.WalkDir("/sys/fs/cgroup", func(path string, _ fs.DirEntry, _ error) error {
		if filepath.Base(path) == name {
			dirs = append(dirs, path)
		}
		return nil
	}))
	return dirs
}

// removeAndWantNothingLeft takes a pid of the pod's container, if one runs.
func (n *node) removeAndWantNothingLeft(pids ...int) {
	n.t.Helper()
	var cgroups []string
	for _, pid := range pids {
		cgroups = append(cgroups, cgroupsOf(n.t, pid)...)
	}
	n.remove()
	left := slices.Concat(n.list("containers"), n.list("images", "images"), n.list("images", "layers"))
	for _, dir := range cgroups {
		if _, err := os.Stat(dir); err == nil {
			left = append(left, dir)
		}
	}
	if running := slices.Concat(processesOf(n), n.keepers()); len(left) > 0 || len(running) > 0 {
		n.t.Errorf("the files %q and the processes %v are left", left, running)
	}
	if strings.Contains(read("/proc/self/mountinfo"), n.cfg.Root+"/") {
		n.t.Error("a mount is left")
	}
}

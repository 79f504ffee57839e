// Package cgroup applies pods' limits in a delegated cgroup v2 tree:
//
//	<base>/agent                       the agent, if its service manager put it there
//	<base>/logs                        the process that copies output
//	<base>/pod-<pod>/run-<launchable>  a launchable's processes or, in container below it, its container
//	<base>/pod-<pod>/helpers           the processes that start and wait for the pod's containers
//
// The prefixes keep users' names apart from the kernel's files.
package cgroup

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/dsfarm/dsfarm/internal/agent/filename"
	"github.com/dsfarm/dsfarm/internal/spec/manifest"
	"github.com/dsfarm/dsfarm/pkg/types"
)

const (
	agentLeaf  = "agent"
	copierLeaf = "logs"
	podPrefix  = "pod-"
	unlimited  = "max"
	swapLimit  = "memory.swap.max"
	// In microseconds. The kernel refuses a quota outside the bounds.
	period   = 100_000
	minQuota = 1000
	maxQuota = 1<<44 - 1
)

// Tree is a delegated cgroup. A nil Tree enforces nothing, and never fails.
type Tree struct{ base string }

// Find returns the cgroup that is delegated to a process, given where cgroup v2
// is mounted and the text of /proc/self/cgroup. It changes nothing.
//
// The process must already be in a leaf. Were it to move itself there, systemd
// could not restart it while pods run: a cgroup that hands controllers to its
// children takes no process. Newer systemd cannot restart it even so.
func Find(mount, membership string) (string, error) {
	if _, err := os.Stat(filepath.Join(mount, "cgroup.controllers")); err != nil {
		return "", fmt.Errorf("%s is not a cgroup v2 mount", mount)
	}
	for line := range strings.Lines(membership) {
		if own, ok := strings.CutPrefix(strings.TrimSpace(line), "0::"); ok && filepath.Base(own) == agentLeaf && !strings.Contains(own, "/../") {
			return filepath.Join(mount, filepath.Dir(own)), nil
		}
	}
	return "", errors.New("no cgroup is delegated to the agent; use the shipped systemd units, or give --cgroup")
}

// Open takes charge of the cgroup at base, which holds no process itself.
func Open(base string) (*Tree, error) {
	available, err := os.ReadFile(filepath.Join(base, "cgroup.controllers"))
	if err != nil {
		return nil, fmt.Errorf("%s is not a cgroup v2 folder: %w", base, err)
	}
	for _, controller := range []string{"cpu", "memory"} {
		if !slices.Contains(strings.Fields(string(available)), controller) {
			return nil, fmt.Errorf("the %s controller is not delegated to %s", controller, base)
		}
	}
	if err := enableControllers(base); errors.Is(err, syscall.EBUSY) {
		return nil, fmt.Errorf("%s holds a process of its own, as it does under systemd before 254: %w", base, err)
	} else if err != nil {
		return nil, err
	}
	return &Tree{base: base}, nil
}

func (t *Tree) pod(id types.PodID) string {
	return filepath.Join(t.base, filename.Shorten(podPrefix+string(id), filename.Max))
}

func (t *Tree) leaf(id types.PodID, launchable string) string {
	return filepath.Join(t.pod(id), filename.Shorten("run-"+launchable, filename.Max))
}

// Place puts a process under the limits of its launchable and of its pod.
func (t *Tree) Place(pid int, m *manifest.Manifest, l *manifest.Launchable) error {
	if t == nil {
		return nil
	}
	if err := t.makeLeaf(m, l); err != nil {
		return err
	}
	return write(t.leaf(m.ID, l.ID), "cgroup.procs", strconv.Itoa(pid))
}

func (t *Tree) makeLeaf(m *manifest.Manifest, l *manifest.Launchable) error {
	pod, leaf := t.pod(m.ID), t.leaf(m.ID, l.ID)
	if err := os.MkdirAll(leaf, 0o755); err != nil {
		return err
	}
	return errors.Join(enableControllers(pod), limit(pod, m.Limits), limit(leaf, l.Cgroup))
}

// PlaceCopier moves the process that copies output out of the agent's leaf.
func (t *Tree) PlaceCopier(pid int) error {
	if t == nil {
		return nil
	}
	leaf := filepath.Join(t.base, copierLeaf)
	if err := os.MkdirAll(leaf, 0o755); err != nil {
		return err
	}
	return write(leaf, "cgroup.procs", strconv.Itoa(pid))
}

// Clear kills whatever left a stopped pod's process groups, and removes the
// pod's cgroups. It fails until those processes have gone.
func (t *Tree) Clear(id types.PodID) error {
	if t == nil {
		return nil
	}
	pod := t.pod(id)
	entries, err := os.ReadDir(pod)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, entry := range entries {
		if entry.Name() == "cgroup.kill" { // Since Linux 5.14.
			err = errors.Join(err, write(pod, entry.Name(), "1"))
		} else if entry.IsDir() {
			err = errors.Join(err, removeTree(filepath.Join(pod, entry.Name())))
		}
	}
	return errors.Join(err, os.Remove(pod))
}

// removeTree removes a cgroup, and those that a container's runtime has left in it.
func removeTree(dir string) error {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if entry.IsDir() {
			err = errors.Join(err, removeTree(filepath.Join(dir, entry.Name())))
		}
	}
	return errors.Join(err, os.Remove(dir))
}

func enableControllers(dir string) error { return write(dir, "cgroup.subtree_control", "+cpu +memory") }

func limit(dir string, c manifest.Cgroup) error {
	quota, memory := unlimited, unlimited
	if c.MilliCPUs > 0 {
		quota = strconv.FormatInt(max(minQuota, min(c.MilliCPUs*period/1000, maxQuota)), 10)
	}
	if c.MemoryBytes > 0 {
		memory = strconv.FormatInt(c.MemoryBytes, 10)
	}
	return writeLimits(dir, fmt.Sprintf("%s %d", quota, period), memory)
}

// writeLimits takes the values of cpu.max and memory.max. A memory limit allows no swap.
func writeLimits(dir, cpu, memory string) error {
	swap := "0"
	if memory == unlimited {
		swap = unlimited
	}
	err := errors.Join(write(dir, "cpu.max", cpu), write(dir, "memory.max", memory))
	// A kernel that does not count swap has no such file.
	if _, statErr := os.Stat(filepath.Join(dir, swapLimit)); statErr == nil {
		err = errors.Join(err, write(dir, swapLimit, swap))
	}
	return err
}

func write(dir, name, value string) error {
	return os.WriteFile(filepath.Join(dir, name), []byte(value), 0o644)
}

func readValue(dir, name string) string {
	text, _ := os.ReadFile(filepath.Join(dir, name)) // A cgroup that is not there is empty.
	return strings.TrimSpace(string(text))
}

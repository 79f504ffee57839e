package cgroup

import (
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"github.com/dsfarm/dsfarm/internal/spec/manifest"
)

// Mount is where a host has cgroup v2, if it has no other.
const Mount = "/sys/fs/cgroup"

const (
	helpersLeaf = "helpers"
	insideLeaf  = "container"
)

// Slot is a launchable's place in a Tree. One of a nil Tree enforces nothing, and never fails.
type Slot struct {
	tree       *Tree
	manifest   *manifest.Manifest
	launchable *manifest.Launchable
}

// Slot returns the place of one of m's launchables.
func (t *Tree) Slot(m *manifest.Manifest, l *manifest.Launchable) Slot { return Slot{t, m, l} }

func (s Slot) leaf() string   { return s.tree.leaf(s.manifest.ID, s.launchable.ID) }
func (s Slot) inside() string { return filepath.Join(s.leaf(), insideLeaf) }

// Place puts a process under the limits of the launchable and of its pod.
func (s Slot) Place(pid int) error { return s.tree.Place(pid, s.manifest, s.launchable) }

// PlaceHelper puts a process that serves a container under the limits of the pod alone.
func (s Slot) PlaceHelper(pid int) error {
	if s.tree == nil {
		return nil
	}
	leaf := filepath.Join(s.tree.pod(s.manifest.ID), helpersLeaf)
	if err := os.MkdirAll(leaf, 0o755); err != nil {
		return err
	}
	return write(leaf, "cgroup.procs", strconv.Itoa(pid))
}

// MakeInside makes a cgroup below the launchable's for a container runtime, which deletes
// it with the container. It has the same limits, since a container sees no higher. The
// result is its path below Mount, or empty if a runtime would not find it there.
func (s Slot) MakeInside() (string, error) {
	if s.tree == nil {
		return "", nil
	}
	if err := s.tree.makeLeaf(s.manifest, s.launchable); err != nil {
		return "", err
	}
	if err := errors.Join(enableControllers(s.leaf()), os.MkdirAll(s.inside(), 0o755), limit(s.inside(), s.launchable.Cgroup)); err != nil {
		return "", err
	}
	if path, isBelow := strings.CutPrefix(s.inside(), Mount+"/"); isBelow && readValue(Mount, "cgroup.controllers") != "" {
		return "/" + path, nil
	}
	return "", nil
}

// PlaceInside puts a container's process in that cgroup, where the runtime has not. It may have ended.
func (s Slot) PlaceInside(pid int) error {
	if s.tree == nil {
		return nil
	}
	return ignore(write(s.inside(), "cgroup.procs", strconv.Itoa(pid)), syscall.ESRCH)
}

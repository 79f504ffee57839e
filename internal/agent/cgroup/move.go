package cgroup

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/dsfarm/dsfarm/internal/base/pace"
)

// Move takes the pods and the copier, with their limits, from the tree at from
// to the one at to. It then takes back the controllers that from hands down, so
// that a process can be started there. No agent may be using from. A Move that
// was cut short can be repeated.
//
// The kernel goes on counting memory where it was first used, so a moved
// process is limited only in what it takes from now on.
func Move(ctx context.Context, from, to string) error {
	if _, err := os.Stat(filepath.Join(from, "cgroup.controllers")); err != nil {
		return fmt.Errorf("%s is not a cgroup v2 folder: %w", from, err)
	}
	if err := checkApart(from, to); err != nil {
		return err
	}
	if _, err := Open(to); err != nil {
		return err
	}
	entries, err := os.ReadDir(from)
	for _, entry := range entries {
		if name := entry.Name(); entry.IsDir() && (name == copierLeaf || strings.HasPrefix(name, podPrefix)) {
			err = errors.Join(err, moveCgroup(ctx, filepath.Join(from, name), filepath.Join(to, name)))
		}
	}
	if err != nil {
		return err
	}
	return ignoreGone(write(from, "cgroup.subtree_control", "-cpu -memory"))
}

func checkApart(from, to string) error {
	source, sourceErr := os.Stat(from)
	target, targetErr := os.Stat(to)
	if sourceErr == nil && targetErr == nil && os.SameFile(source, target) {
		return fmt.Errorf("%s and %s are the same cgroup", from, to)
	}
	return nil
}

// moveCgroup makes to a copy of from, moves all that is in from, and removes it.
func moveCgroup(ctx context.Context, from, to string) error {
	if err := copySettings(from, to); err != nil {
		return err
	}
	entries, err := os.ReadDir(from)
	err = ignoreGone(err)
	for _, entry := range entries {
		if entry.IsDir() {
			err = errors.Join(err, moveCgroup(ctx, filepath.Join(from, entry.Name()), filepath.Join(to, entry.Name())))
		}
	}
	if err != nil {
		return err
	}
	// A process may fork before its turn comes. Only an empty cgroup can be removed.
	for retry := (pace.Backoff{Min: time.Millisecond, Max: 100 * time.Millisecond}); ; {
		if err := moveProcesses(from, to); err != nil {
			return err
		}
		if err := os.Remove(from); !errors.Is(err, syscall.EBUSY) || retry.Wait(ctx) != nil {
			return ignoreGone(err)
		}
	}
}

func copySettings(from, to string) error {
	err := os.MkdirAll(to, 0o755)
	if readValue(from, "cgroup.subtree_control") != "" {
		err = errors.Join(err, enableControllers(to))
	}
	// A cgroup that was not given the controllers has no limits to copy.
	quota, memory := readValue(from, "cpu.max"), readValue(from, "memory.max")
	if quota != "" && memory != "" {
		err = errors.Join(err, writeLimits(to, quota, memory))
	}
	return err
}

func moveProcesses(from, to string) (err error) {
	for pid := range strings.FieldsSeq(readValue(from, "cgroup.procs")) {
		err = errors.Join(err, ignore(write(to, "cgroup.procs", pid), syscall.ESRCH))
	}
	return err
}

// ignoreGone allows for systemd, which removes a stopped unit's cgroups once they are empty.
func ignoreGone(err error) error { return ignore(ignore(err, fs.ErrNotExist), syscall.ENODEV) }

func ignore(err, harmless error) error {
	if errors.Is(err, harmless) {
		return nil
	}
	return err
}

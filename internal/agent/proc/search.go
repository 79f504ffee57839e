package proc

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// Search returns the live processes that match, other than the caller and the
// kernel's threads. Those are most of what an idle host runs.
func Search(match func(ID) bool) []ID {
	var found []ID
	for _, pid := range allPIDs() {
		s, err := readStat(pid)
		if err != nil || s.dead || s.ofKernel || pid == os.Getpid() {
			continue
		}
		// Alive comes last, to show that the pid was id's all the while that match looked.
		if id := (ID{PID: pid, Start: s.start, Boot: Boot()}); match(id) && id.Alive() {
			found = append(found, id)
		}
	}
	return found
}

func allPIDs() []int {
	entries, _ := os.ReadDir("/proc") // Supported has read it.
	var pids []int
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			pids = append(pids, pid)
		}
	}
	return pids
}

// StopMatching sends TERM to each process that matches, and KILL to those that
// match after grace. It returns once none is left that the caller may signal.
func StopMatching(ctx context.Context, match func(ID) bool, grace time.Duration) error {
	var forbidden []ID
	signalAll := func(signals ...syscall.Signal) []ID {
		return slices.DeleteFunc(Search(match), func(id ID) bool {
			if !slices.Contains(forbidden, id) && errors.Is(id.signalEach(signals), os.ErrPermission) {
				forbidden = append(forbidden, id)
			}
			return slices.Contains(forbidden, id)
		})
	}
	if grace > 0 {
		patience, cancel := context.WithTimeout(ctx, grace)
		defer cancel()
		signalled := signalAll(syscall.SIGTERM, syscall.SIGCONT)
		if len(signalled) == 0 {
			return nil
		}
		for _, id := range signalled {
			_ = id.Wait(patience) // What is left is killed.
		}
	}
	for retry := newPace(); ctx.Err() == nil; _ = retry.Wait(ctx) {
		if len(signalAll(syscall.SIGKILL)) == 0 {
			return nil
		}
	}
	return ctx.Err()
}

func (id ID) signalEach(signals []syscall.Signal) (err error) {
	for _, signal := range signals {
		err = errors.Join(err, id.Signal(signal))
	}
	return err
}

// The methods below give a zero value for what cannot be read, which proves nothing.

// Mark returns the mark that the process was given or has inherited.
func (id ID) Mark() Mark { return readMark(id.PID) }

// Args returns the process's command line.
func (id ID) Args() []string { return id.readList("cmdline") }

// Env returns the environment that the process started with, unless it has overwritten that.
func (id ID) Env() map[string]string {
	env := map[string]string{}
	for _, entry := range id.readList("environ") {
		name, value, _ := strings.Cut(entry, "=")
		env[name] = value
	}
	return env
}

func (id ID) readList(name string) []string {
	text, _ := readFile(id.PID, name)
	return strings.Split(strings.TrimSuffix(string(text), "\x00"), "\x00")
}

// Output returns the path that the process's standard output has, or had until it was deleted.
func (id ID) Output() string {
	path, _ := os.Readlink(fmt.Sprintf("/proc/%d/fd/1", id.PID))
	return strings.TrimSuffix(path, " (deleted)")
}

// SeesOther reports whether path leads the process to another file than it leads
// the caller to, as it does in a container.
func (id ID) SeesOther(path string) bool {
	theirs, err := os.Stat(fmt.Sprintf("/proc/%d/root%s", id.PID, path))
	if err != nil {
		return false
	}
	ours, err := os.Stat(path)
	return err != nil || !os.SameFile(ours, theirs)
}

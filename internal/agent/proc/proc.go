// Package proc starts processes that outlive their parent, and finds, watches
// and stops them again from a stored identity. It works on Linux only.
package proc

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/dsfarm/dsfarm/internal/base/pace"
)

// pollEvery paces Wait on a kernel that has no pidfd.
const pollEvery = 250 * time.Millisecond

// ID names one process for all time, which a pid alone does not. A process
// from Start leads a session and a process group. The zero ID names none.
type ID struct {
	PID int `json:"pid"`
	// Start is in clock ticks since Boot.
	Start uint64 `json:"start"`
	Boot  string `json:"boot"`
}

var bootID = sync.OnceValues(func() (string, error) {
	id, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return string(bytes.TrimSpace(id)), err
})

// Supported says why processes cannot be identified on this system, if so.
func Supported() error {
	if _, err := Identify(os.Getpid()); err != nil {
		return fmt.Errorf("running pods needs Linux, with /proc mounted: %w", err)
	}
	return nil
}

// Boot names the present boot of the machine.
func Boot() string {
	id, _ := bootID() // Supported has read it.
	return id
}

// Identify returns the ID of the process that has a pid now.
func Identify(pid int) (ID, error) {
	boot, err := bootID()
	if err != nil {
		return ID{}, err
	}
	s, err := readStat(pid)
	return ID{PID: pid, Start: s.start, Boot: boot}, err
}

// ThisBoot reports whether the process was started since the machine was.
func (id ID) ThisBoot() bool {
	boot, err := bootID()
	return err == nil && id.PID > 1 && id.Boot == boot
}

// Alive reports whether the process runs. A zombie does not.
func (id ID) Alive() bool {
	s, exists := id.stat()
	return exists && !s.dead
}

// RunsSelf reports whether the process runs the same file as the caller.
func (id ID) RunsSelf() bool {
	own, errOwn := os.Stat(Self)
	its, errIts := os.Stat(fmt.Sprintf("/proc/%d/exe", id.PID))
	return errOwn == nil && errIts == nil && os.SameFile(own, its)
}

// Wait returns when the process has ended, or with ctx's error.
func (id ID) Wait(ctx context.Context) error {
	awaitExit(ctx, id)
	for id.Alive() {
		if err := pace.Sleep(ctx, pollEvery); err != nil {
			return err
		}
	}
	return nil
}

// Exit is how a process ended.
type Exit struct {
	// Known is false for a process that an earlier parent started.
	Known  bool
	Status syscall.WaitStatus
}

// Success reports whether the process is known to have exited with status 0.
func (e Exit) Success() bool { return e.Known && e.Status.Exited() && e.Status.ExitStatus() == 0 }

func (e Exit) String() string {
	switch {
	case !e.Known:
		return "exited with an unknown status"
	case e.Status.Signaled():
		return fmt.Sprintf("was ended by signal %d (%s)", e.Status.Signal(), e.Status.Signal())
	}
	return fmt.Sprintf("exited with status %d", e.Status.ExitStatus())
}

// Reap collects the exit of a process that has ended, which frees its pid.
func (id ID) Reap() Exit {
	exit, isExpected := id.reportedExit()
	if isExpected {
		return exit
	}
	if s, exists := id.stat(); exists && s.dead && s.parent == os.Getpid() {
		pid, _ := syscall.Wait4(id.PID, &exit.Status, syscall.WNOHANG, nil) // On error, the exit is unknown.
		exit.Known = pid == id.PID
	}
	return exit
}

// kernelThread is the flag PF_KTHREAD.
const kernelThread = 0x00200000

type stat struct {
	dead, ofKernel  bool
	parent, session int
	start           uint64
}

func (id ID) stat() (s stat, exists bool) {
	if !id.ThisBoot() {
		return stat{}, false
	}
	for {
		s, err := readStat(id.PID)
		// Any other error, such as a lack of descriptors, must not pass for a
		// death: the process would be started a second time.
		if err == nil || syscall.Kill(id.PID, 0) == syscall.ESRCH || os.IsNotExist(err) || os.IsPermission(err) {
			return s, err == nil && s.start == id.Start
		}
		time.Sleep(pollEvery)
	}
}

func readStat(pid int) (stat, error) {
	text, err := readFile(pid, "stat")
	if err != nil {
		return stat{}, err
	}
	// The name before the last parenthesis may hold anything. f[0] is field 3 of proc_pid_stat(5).
	f := strings.Fields(string(text[bytes.LastIndexByte(text, ')')+1:]))
	if len(f) < 20 {
		return stat{}, fmt.Errorf("/proc/%d/stat is cut short", pid)
	}
	parent, err1 := strconv.Atoi(f[1])
	session, err2 := strconv.Atoi(f[3])
	flags, err3 := strconv.ParseUint(f[6], 10, 64)
	threads, err4 := strconv.Atoi(f[17])
	start, err5 := strconv.ParseUint(f[19], 10, 64)
	s := stat{parent: parent, session: session, start: start, ofKernel: flags&kernelThread != 0}
	// A process whose first thread has ended shows as a zombie while the others run.
	s.dead = (f[0] == "Z" || f[0] == "X") && threads <= 1
	return s, errors.Join(err1, err2, err3, err4, err5)
}

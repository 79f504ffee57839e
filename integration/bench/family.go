package main

import (
	"os"
	"os/exec"
	"slices"
	"syscall"

	"github.com/prometheus/procfs"
)

// nobody is the user of a node's programs when the benchmark runs as root. As root
// they would make mounts and cgroups on this machine.
const nobody = 65534

// startFamily runs a program in dir, which it makes. When the stage ends, all that
// the program has started is killed with it.
func (s *stage) startFamily(dir, program string, args ...string) (pid, error) {
	if err := os.Mkdir(dir, 0o755); err != nil {
		return 0, err
	}
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env = dir, []string{"PATH=/usr/bin:/bin", "HOME=" + dir, "TMPDIR=" + dir}
	if os.Geteuid() == 0 {
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
		if err := os.Chown(dir, nobody, nobody); err != nil {
			return 0, err
		}
	}
	head, err := s.run(cmd)
	if err != nil {
		return 0, err
	}
	s.cleanups = slices.Insert(s.cleanups, 0, func() {
		// Stopped, it starts nothing more. One that has ended has no family to find.
		if cmd.Process.Signal(syscall.SIGSTOP) == nil {
			family, _ := head.family()
			for _, member := range family {
				_ = member.kill() // It may have ended with its parent.
			}
		}
	})
	return head, nil
}

func (p pid) kill() error { return syscall.Kill(int(p), syscall.SIGKILL) }

// family returns a process and its live descendants.
func (p pid) family() ([]pid, error) {
	all, err := procfs.AllProcs()
	children := map[pid][]pid{}
	for _, proc := range all {
		if stat, err := proc.Stat(); err == nil && stat.State != "Z" {
			children[pid(stat.PPID)] = append(children[pid(stat.PPID)], pid(stat.PID))
		}
	}
	family := []pid{p}
	for i := 0; i < len(family); i++ {
		family = append(family, children[family[i]]...)
	}
	return family, err
}

// footprint is the memory of some processes.
type footprint struct {
	// pss counts a page that several processes share in equal parts.
	pss uint64
	// dirty is the part of it that the kernel cannot drop and read again from a file.
	dirty uint64
}

func footprintOf(pids ...pid) (sum footprint, err error) {
	for _, p := range pids {
		proc, err := procfs.NewProc(int(p))
		if err != nil {
			return sum, err
		}
		memory, err := proc.ProcSMapsRollup()
		if err != nil {
			return sum, err
		}
		sum.pss, sum.dirty = sum.pss+memory.Pss, sum.dirty+memory.PrivateDirty
	}
	return sum, nil
}

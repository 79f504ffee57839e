package main

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"github.com/prometheus/procfs"

	"github.com/dsfarm/dsfarm/internal/base/pace"
	"github.com/dsfarm/dsfarm/internal/localconsul"
	"github.com/dsfarm/dsfarm/internal/localconsul/child"
)

// stage is a scratch folder and the processes that run in it.
type stage struct {
	dir string
	// abort ends the stage's context.
	abort    context.CancelCauseFunc
	cleanups []func()
	// kills has, for each process, a way to end it that does not end the stage.
	kills map[pid]func()
}

// onStage runs work, which is cut short if one of its processes ends, and leaves
// nothing behind.
func (b *bench) onStage(ctx context.Context, work func(context.Context, *stage) error) error {
	dir, err := os.MkdirTemp(b.dir, "run-")
	if err != nil {
		return err
	}
	ctx, abort := context.WithCancelCause(ctx)
	s := &stage{dir: dir, abort: abort, kills: map[pid]func(){}}
	err = work(ctx, s)
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	abort(nil)
	for _, cleanup := range s.cleanups {
		cleanup()
	}
	if err := os.RemoveAll(dir); err != nil {
		b.say("%v", err)
	}
	return err
}

// start runs a server until the stage ends.
func (s *stage) start(program string, args ...string) (pid, error) {
	cmd := exec.Command(program, args...)
	cmd.Env = localconsul.CleanEnv()
	return s.run(cmd)
}

// run is start for a command that has its environment.
func (s *stage) run(cmd *exec.Cmd) (pid, error) {
	program := cmd.Path
	log, err := os.Create(s.logPath(program))
	if err != nil {
		return 0, err
	}
	defer func() { _ = log.Close() }()
	cmd.Stdout, cmd.Stderr = log, log
	process, err := child.Start(cmd)
	if err != nil {
		return 0, err
	}
	s.cleanups = append(s.cleanups, process.Kill)
	var meant atomic.Bool
	s.kills[pid(process.Pid())] = func() {
		meant.Store(true)
		process.Kill()
		<-process.Done()
	}
	go func() {
		if state := process.State(); !meant.Load() {
			s.abort(fmt.Errorf("%s ended (%s); its log ends:\n%s", filepath.Base(program), state, s.logTail(program)))
		}
	}()
	return pid(process.Pid()), nil
}

func (s *stage) logPath(program string) string {
	return filepath.Join(s.dir, filepath.Base(program)+".log")
}

func (s *stage) logTail(program string) string {
	log, err := os.ReadFile(s.logPath(program))
	if err != nil {
		return err.Error()
	}
	lines := strings.Split(strings.TrimSpace(string(log)), "\n")
	return strings.Join(lines[max(0, len(lines)-10):], "\n")
}

// freeAddresses returns distinct loopback addresses on which nothing listens.
func freeAddresses(count int) ([]*net.TCPAddr, error) {
	var addresses []*net.TCPAddr
	for range count {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		defer func() { _ = listener.Close() }()
		addresses = append(addresses, listener.Addr().(*net.TCPAddr))
	}
	return addresses, nil
}

// until repeats a check until it passes.
func until(ctx context.Context, what string, check func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for {
		err := check(ctx)
		if err == nil {
			return nil
		}
		if pace.Sleep(ctx, 50*time.Millisecond) != nil {
			return fmt.Errorf("wait for %s: %w", what, err)
		}
	}
}

// pid is a process as /proc shows it.
type pid int

// usage is what a process has used so far.
type usage struct {
	at           time.Time
	cpu          time.Duration
	rss, peakRSS uint64
}

func (p pid) usage() (usage, error) {
	proc, err := procfs.NewProc(int(p))
	if err != nil {
		return usage{}, err
	}
	stat, err := proc.Stat()
	if err != nil {
		return usage{}, err
	}
	status, err := proc.NewStatus()
	cpu := time.Duration(stat.CPUTime() * float64(time.Second))
	return usage{at: time.Now(), cpu: cpu, rss: status.VmRSS, peakRSS: status.VmHWM}, err
}

// coresSince returns the share of a core used between two readings.
func (u usage) coresSince(before usage) float64 { return ratio(u.cpu-before.cpu, u.at.Sub(before.at)) }

// awaitQuiet waits until a process has used no CPU for a settle, or gives up
// after ten seconds: one that stays busy is measured as it is.
func (p pid) awaitQuiet(ctx context.Context) error {
	was := time.Duration(-1)
	for began := time.Now(); time.Since(began) < 10*time.Second; {
		now, err := p.usage()
		if err != nil || now.cpu == was {
			return err
		}
		was = now.cpu
		if err := pace.Sleep(ctx, settle); err != nil {
			return err
		}
	}
	return nil
}

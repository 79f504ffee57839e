package container

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/dsfarm/dsfarm/internal/agent/proc"
)

// abandonWait is how long a runtime may go on once nobody waits for it. One that is
// killed halfway cannot say what it has made.
const abandonWait = 5 * time.Second

// shutdownGrace is for a process 1 that had a handler for TERM, and dropped it on its way out.
const shutdownGrace = 10 * time.Second

// The keeper is entered here and not from main, as the gate of package proc is.
func init() {
	if len(os.Args) == 2 && os.Args[0] == keeperName {
		keep()
		os.Exit(0)
	}
}

// keeper is the parent of one process in a container, and so can learn its exit status.
// The process runs on without it.
type keeper struct {
	order
	reports *json.Encoder
	// admitted is closed when the agent has stored the process's ID.
	admitted chan struct{}
}

func keep() {
	terminated := make(chan os.Signal, 1)
	signal.Notify(terminated, syscall.SIGTERM)
	link := proc.Link()
	orders := json.NewDecoder(link)
	k := &keeper{reports: json.NewEncoder(link), admitted: make(chan struct{})}
	if orders.Decode(&k.order) != nil {
		return
	}
	ctx, abandon := context.WithCancel(context.Background())
	go func() {
		defer abandon()
		var admitted bool
		if orders.Decode(&admitted) == nil {
			close(k.admitted)
			_ = orders.Decode(&admitted) // It returns when the agent has gone.
		}
	}()
	id, err := k.start(ctx)
	if err != nil {
		killDescendants()
		k.send(report{Failure: err.Error()})
		return
	}
	if k.Process == nil {
		go endIfDeaf(terminated, id)
	}
	k.send(report{})
	k.send(report{Status: k.await(ctx, id)})
}

func (k *keeper) send(r report) {
	_ = k.reports.Encode(r) // An agent that has gone needs no report.
}

// start returns once the process runs, and the agent has admitted it. ctx ends with the agent.
func (k *keeper) start(ctx context.Context) (proc.ID, error) {
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return proc.ID{}, err
	}
	id, err := k.create(ctx)
	if err != nil {
		return id, err
	}
	k.send(report{ID: id})
	select {
	case <-k.admitted:
	case <-ctx.Done():
	}
	select {
	case <-k.admitted:
	default:
		return id, errors.Join(ctx.Err(), id.Signal(syscall.SIGKILL))
	}
	if k.Process != nil {
		return id, nil
	}
	return id, k.Bundle.call(context.WithoutCancel(ctx), "start", k.Bundle.id())
}

// create has the runtime make the process, and leave it to the keeper.
func (k *keeper) create(ctx context.Context) (proc.ID, error) {
	scratch, err := os.MkdirTemp(scratchDir, k.Bundle.id())
	if err != nil {
		return proc.ID{}, err
	}
	defer func() { _ = os.RemoveAll(scratch) }()
	pidFile, processFile := filepath.Join(scratch, "pid"), filepath.Join(scratch, "process")
	verb, flags := "create", []string{"--bundle", string(k.Bundle)}
	if k.Process != nil {
		verb, flags = "exec", []string{"--detach", "--process", processFile}
		text, err := json.Marshal(k.Process)
		if err := errors.Join(err, os.WriteFile(processFile, text, 0o600)); err != nil {
			return proc.ID{}, err
		}
	}
	args, err := k.Bundle.command(append(append([]string{verb, "--pid-file", pidFile}, flags...), k.Bundle.id())...)
	if err != nil {
		return proc.ID{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, runtimeTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	cmd.Env, cmd.Dir, cmd.Stdout, cmd.Stderr = runtimeEnv, string(k.Bundle), os.Stdout, os.Stderr
	cmd.Cancel, cmd.WaitDelay = nil, abandonWait
	if k.Process == nil {
		mountRootFirst(cmd)
	}
	if err := cmd.Run(); err != nil {
		return proc.ID{}, fmt.Errorf("%s %s: %w", filepath.Base(args[0]), verb, err)
	}
	text, err := os.ReadFile(pidFile)
	if err != nil {
		return proc.ID{}, err
	}
	pid, err := strconv.Atoi(strings.TrimSpace(string(text)))
	if err != nil {
		return proc.ID{}, err
	}
	return proc.Identify(pid)
}

// await returns the process's status, once what must end with it has.
func (k *keeper) await(ctx context.Context, id proc.ID) (status syscall.WaitStatus) {
	group, _ := syscall.Getpgid(id.PID) // It has one until it is reaped.
	if k.Brief {
		context.AfterFunc(ctx, func() { _ = id.Signal(syscall.SIGKILL) })
	}
	// With the host's pid namespace, the container's orphans come here too.
	for pid, err := 0, error(nil); pid != id.PID && !errors.Is(err, syscall.ECHILD); {
		pid, err = syscall.Wait4(-1, &status, 0, nil)
	}
	if k.Process == nil || status.Signaled() {
		killDescendants()
	} else if k.Brief && group > 1 && group != os.Getpid() {
		_ = syscall.Kill(-group, syscall.SIGKILL) // It is usually empty.
	}
	return status
}

// endIfDeaf keeps a process 1 that never sees TERM from holding up the host's shutdown,
// at which every process is sent that signal.
func endIfDeaf(terminated <-chan os.Signal, main proc.ID) {
	for range terminated {
		if main.Handles(syscall.SIGTERM) {
			continue
		}
		others := main.Housemates()
		time.Sleep(shutdownGrace)
		for _, id := range others {
			_ = id.Wait(context.Background()) // It fails only with its context.
		}
		_ = main.Signal(syscall.SIGKILL) // Whoever sent TERM follows it with KILL.
	}
}

// killDescendants knows them by their mark, since a container's orphans pass to its process 1.
func killDescendants() {
	self, err := proc.Identify(os.Getpid())
	if mark := self.Mark(); err == nil && mark != 0 {
		ctx, cancel := context.WithTimeout(context.Background(), abandonWait)
		defer cancel()
		// The agent looks again when it stops the pod.
		_ = proc.StopMatching(ctx, func(id proc.ID) bool { return id.Start >= self.Start && id.Mark() == mark }, 0)
	}
}

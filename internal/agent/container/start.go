package container

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"syscall"
	"time"

	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/dsfarm/dsfarm/internal/agent/proc"
)

const (
	keeperName = "dsfarm-keeper"
	// runtimeTimeout bounds each call of the runtime.
	runtimeTimeout = 2 * time.Minute
)

// Launch says how a process is started in a container.
type Launch struct {
	// Output is its standard output and error, and also the runtime's.
	Output *os.File
	// Mark is given to it and to its keeper.
	Mark proc.Mark
	// Brief is for a process that no later agent would know of. It dies with the
	// caller, and its process group ends with it.
	Brief bool
	// PlaceKeeper is given the keeper before that does anything.
	PlaceKeeper func(proc.ID) error
	// Admit is given the process, which is killed if Admit fails or the caller dies first.
	Admit func(proc.ID) error
}

// An order is the first thing that a keeper is told. The second is that the process is admitted.
type order struct {
	Bundle Bundle
	// Process, unless nil, joins the running container.
	Process *specs.Process
	Brief   bool
}

// A keeper sends a report when the process exists, another when it runs, and a third when it has ended.
type report struct {
	Failure string
	ID      proc.ID
	Status  syscall.WaitStatus
}

// Start starts the container of a new bundle. Its program runs only once it is admitted.
func (b Bundle) Start(ctx context.Context, l Launch) (proc.ID, error) {
	return l.through(ctx, order{Bundle: b, Brief: l.Brief})
}

// Exec starts a command in the running container, with the user, the environment and the
// confinement of its main process. If a signal ends the command, all that it started is killed.
func (b Bundle) Exec(ctx context.Context, args []string, l Launch) (proc.ID, error) {
	config, err := b.Config()
	if errors.Is(err, fs.ErrNotExist) {
		return proc.ID{}, errors.New("the container is not running")
	} else if err != nil {
		return proc.ID{}, err
	}
	config.Process.Args = args
	return l.through(ctx, order{Bundle: b, Process: config.Process, Brief: l.Brief})
}

// through has a new keeper carry out an order. After a failure, the keeper has ended.
func (l Launch) through(ctx context.Context, o order) (proc.ID, error) {
	command := proc.Command{Path: proc.Self, Args: []string{keeperName, string(o.Bundle)}, Env: []string{"GOMAXPROCS=1"}, Dir: "/", Mark: l.Mark}
	keeper, link, err := proc.StartLinked(command, l.Output, l.PlaceKeeper)
	if err != nil {
		return proc.ID{}, err
	}
	dismiss := func() {
		_ = link.Close()                            // The keeper takes that for the caller's death.
		_ = keeper.Wait(context.WithoutCancel(ctx)) // It fails only with its context.
		keeper.Reap()
	}
	orders, reports := json.NewEncoder(link), json.NewDecoder(link)
	ask := func(ctx context.Context, message any) (answer report, err error) {
		defer context.AfterFunc(ctx, func() { _ = link.Close() })()
		if err := errors.Join(orders.Encode(message), reports.Decode(&answer)); ctx.Err() != nil {
			return answer, ctx.Err()
		} else if err != nil {
			return answer, fmt.Errorf("the container's keeper has ended early: %w", err)
		}
		if answer.Failure != "" {
			return answer, errors.New(answer.Failure)
		}
		return answer, nil
	}
	created, err := ask(ctx, o)
	if err == nil {
		err = l.Admit(created.ID)
	}
	if err == nil {
		// From here the keeper goes on without the caller, so it cannot be dismissed halfway.
		_, err = ask(context.WithoutCancel(ctx), true)
	}
	if err != nil {
		dismiss()
		return proc.ID{}, err
	}
	exit := created.ID.ExpectExit()
	go func() {
		var ended report
		known := reports.Decode(&ended) == nil
		dismiss()
		exit <- proc.Exit{Known: known, Status: ended.Status}
	}()
	return created.ID, nil
}

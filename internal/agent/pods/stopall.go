package pods

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"sync"
	"time"

	"github.com/dsfarm/dsfarm/internal/agent/proc"
	"github.com/dsfarm/dsfarm/internal/base/atomicfile"
	"github.com/dsfarm/dsfarm/internal/base/logging"
)

// stopAllGrace caps the time from TERM to KILL in StopAll.
const stopAllGrace = 2 * time.Second

// StopAll stops every pod and helper process of a root, and fails with
// ErrRootBusy if its agent is running. It runs no lifecycle script and deletes
// nothing, so the root's next agent starts the pods again.
func StopAll(ctx context.Context, path string) error {
	root, err := findRoot(path)
	if err == nil {
		err = root.checkFormat()
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	unlock, err := root.lock()
	if err != nil {
		return err
	}
	defer unlock()
	all := newDrivers(Config{Log: logging.Discard()}, root)
	states, err := root.readStates(all)
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	if err := root.checkNotCopied(states); err != nil {
		return err
	}
	errs := make([]error, len(states))
	var stops sync.WaitGroup
	for i, state := range states {
		stops.Go(func() { errs[i] = root.stopPod(ctx, all, state) })
	}
	stops.Wait()

	// With no writer left, the copier empties the pipes and ends by itself.
	copier := root.logs().Copier()
	patience, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	_ = copier.Wait(patience) // If not, it is killed.
	return errors.Join(err, errors.Join(errs...), kill(ctx, copier), root.logs().KillCopiers(ctx))
}

func (root rootDir) stopPod(ctx context.Context, all drivers, state *podState) error {
	if err := kill(ctx, state.Script); err != nil {
		return err
	}
	if state.Current == nil {
		return root.stopStrays(ctx, state.Wanted.ID, stopAllGrace)
	}
	if err := root.stopProcesses(ctx, all, state.Current, stopAllGrace); err != nil {
		return fmt.Errorf("stop pod %s: %w", state.Wanted.ID, err)
	}
	state.Script = proc.ID{}
	state.Current.forgetProcesses()
	text, err := json.Marshal(state)
	if err != nil {
		return err
	}
	return atomicfile.Write(root.stateFile(state.Wanted.ID), text)
}

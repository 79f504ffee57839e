package pods

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"sync"
	"time"

	"github.com/dsfarm/dsfarm/internal/agent/podlog"
	"github.com/dsfarm/dsfarm/internal/agent/proc"
	"github.com/dsfarm/dsfarm/internal/base/atomicfile"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// stopAllGrace caps the time from TERM to KILL in StopAll.
const stopAllGrace = 2 * time.Second

// StopAll stops every pod and helper process of a root, and fails with
// ErrRootBusy if its agent is running. It runs no lifecycle script and deletes
// nothing, so the root's next agent starts the pods again.
func StopAll(ctx context.Context, root string) error {
	l, err := findRoot(root)
	if err == nil {
		err = l.checkFormat()
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	unlock, err := l.lock()
	if err != nil {
		return err
	}
	defer unlock()
	records, err := l.records()
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	errs := make([]error, len(records))
	var stops sync.WaitGroup
	for i, rec := range records {
		stops.Go(func() { errs[i] = l.stopPod(ctx, rec) })
	}
	stops.Wait()

	// With no writer left, the copier empties the pipes and ends by itself.
	copier := l.logs().Copier()
	patience, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	_ = copier.Wait(patience) // If not, it is killed.
	return errors.Join(err, errors.Join(errs...), kill(ctx, copier))
}

func (l layout) stopPod(ctx context.Context, rec *record) error {
	if err := kill(ctx, rec.Script); err != nil || rec.Current == nil {
		return err
	}
	if err := l.stopProcesses(ctx, rec.Current, stopAllGrace); err != nil {
		return fmt.Errorf("stop pod %s: %w", rec.Wanted.ID, err)
	}
	rec.Script = proc.ID{}
	rec.Current.forgetProcesses()
	text, err := json.Marshal(rec)
	if err != nil {
		return err
	}
	return atomicfile.Write(l.record(rec.Wanted.ID), text)
}

// LogFile is the current file of one process's output. Older output is in
// Path.1, and older still in Path.2.
type LogFile = podlog.File

// LogFiles lists a pod's files of output, in order of name.
func LogFiles(root string, pod types.PodID) ([]LogFile, error) {
	if err := types.CheckName(pod); err != nil {
		return nil, err
	}
	l, err := findRoot(root)
	if err != nil {
		return nil, err
	}
	files, err := l.logs().Files(pod)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("pod %s has not run under %s: %w", pod, root, fs.ErrNotExist)
	}
	return files, err
}

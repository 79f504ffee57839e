package pods

import (
	"context"
	"errors"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/dsfarm/dsfarm/internal/agent/filename"
	"github.com/dsfarm/dsfarm/internal/agent/pods/folder"
	"github.com/dsfarm/dsfarm/internal/base/pace"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// expireEvery paces the look at the clock and the disk while anything is retained.
const expireEvery = 2 * time.Second

// retention keeps removed pods' homes and logs, where they were. The empty file
// retained/<pod> says since when, and takes no space on a disk that is full.
type retention struct {
	root  rootDir
	added pace.Bell
	// deleting is held while a retained pod's files are deleted.
	deleting sync.Mutex
}

// retained is a removed pod whose files are kept.
type retained struct {
	id    types.PodID
	since time.Time
}

func (root rootDir) retainedFile(id types.PodID) string { return root.path("retained", string(id)) }

func (root rootDir) isRetained(id types.PodID) bool {
	_, err := os.Lstat(root.retainedFile(id))
	return err == nil
}

// doomedHome is where a home is moved to be deleted, so that a pod which
// returns after a crash of the agent never finds half of one.
func (root rootDir) doomedHome(id types.PodID) string {
	return root.path("pods", filename.Fit(string(id), "+deleted"))
}

func (root rootDir) deleteFiles(id types.PodID) error {
	// A home that cannot be deleted keeps its name, so that the pod can return to it.
	if err := errors.Join(folder.CheckNoMounts(root.home(id)), folder.Remove(root.doomedHome(id))); err != nil {
		return err
	}
	if err := folder.IgnoreAbsent(os.Rename(root.home(id), root.doomedHome(id))); err != nil {
		return err
	}
	if err := errors.Join(folder.Remove(root.doomedHome(id)), root.logs().RemoveFiles(id), root.deleteArtifacts(id)); err != nil {
		return err
	}
	return folder.IgnoreAbsent(os.Remove(root.retainedFile(id)))
}

// keep starts the time for which a stopped pod's files are kept.
func (k *retention) keep(id types.PodID) error {
	defer k.added.Ring()
	return os.WriteFile(k.root.retainedFile(id), nil, 0o644)
}

// giveBack ends the retention of a pod that is wanted again.
func (k *retention) giveBack(id types.PodID) error {
	if !k.root.isRetained(id) {
		return nil
	}
	k.deleting.Lock()
	defer k.deleting.Unlock()
	return errors.Join(folder.Remove(k.root.doomedHome(id)), folder.IgnoreAbsent(os.Remove(k.root.retainedFile(id))))
}

// list returns the retained pods, oldest first.
func (k *retention) list() []retained {
	entries, _ := os.ReadDir(k.root.path("retained")) // What cannot be read is kept.
	var all []retained
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && types.CheckName(entry.Name()) == nil {
			all = append(all, retained{id: types.PodID(entry.Name()), since: info.ModTime()})
		}
	}
	slices.SortFunc(all, func(a, b retained) int { return a.since.Compare(b.since) })
	return all
}

// expireRetained deletes retained files as their time ends, and the oldest for
// as long as the disk is short.
func (r *Runner) expireRetained(ctx context.Context) {
	for ctx.Err() == nil {
		all, failed := r.retention.list(), false
		for _, old := range all {
			if err := r.deleteIfDue(old); err != nil {
				r.cfg.Log.WithError(err).WithField("pod", old.id).Warn("cannot delete a removed pod's files")
				failed = true
			}
		}
		pause := expireEvery
		if failed || len(all) == 0 {
			pause = time.Minute
		}
		r.retention.added.Wait(ctx, pause)
	}
}

func (r *Runner) deleteIfDue(old retained) error {
	why := "its time is over"
	if time.Since(old.since) < r.cfg.Retain {
		if !r.cfg.ShortOfDisk() {
			return nil
		}
		why = "the disk is short"
	}
	r.retention.deleting.Lock()
	defer r.retention.deleting.Unlock()
	r.mu.Lock()
	listed := r.pods[old.id] != nil
	r.mu.Unlock()
	// Since the list was made, the pod may have returned, and even gone again.
	if listed || !slices.Contains(r.retention.list(), old) {
		return nil
	}
	if err := r.root.deleteFiles(old.id); err != nil {
		return err
	}
	r.cfg.Log.WithField("pod", old.id).Infof("deleted a removed pod's files, as %s", why)
	return nil
}

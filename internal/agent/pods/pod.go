package pods

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"sync"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/dsfarm/dsfarm/internal/base/atomicfile"
	"github.com/dsfarm/dsfarm/internal/base/pace"
	"github.com/dsfarm/dsfarm/internal/spec/manifest"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// pod brings one pod to what is wanted of it.
type pod struct {
	runner *Runner
	id     types.PodID
	home   home
	log    logrus.FieldLogger
	// dirty asks for rec to be saved.
	dirty pace.Bell

	// Guarded by runner.mu. Only run's goroutine sets rec.Current and its Phase,
	// so it reads them freely.
	rec    *record
	status Status
	// abandon cancels the work toward what was wanted until now.
	abandon context.CancelFunc

	saving sync.Mutex
	saved  []byte

	// unwatch ends the supervision of rec.Current. It is nil when there is none.
	unwatch func()
}

func (r *Runner) newPod(rec *record) *pod {
	id := rec.Wanted.ID
	p := &pod{
		runner: r, id: id, home: home(r.root.home(id)), log: r.cfg.Log.WithField("pod", id),
		dirty: pace.NewBell(), rec: rec, abandon: func() {},
	}
	r.pods[id] = p
	return p
}

// redirect is called, under runner.mu, when something else is wanted.
func (p *pod) redirect() {
	p.rec.Failure = ""
	p.abandon()
}

// locked reads the record, or changes it without saving.
func (p *pod) locked(f func()) {
	p.runner.mu.Lock()
	defer p.unlockAndPublish()
	f()
}

// update changes the record and saves it. A failed save is tried again later.
func (p *pod) update(f func()) {
	p.locked(f)
	if p.save() != nil {
		p.dirty.Ring()
	}
}

func (p *pod) save() error {
	p.saving.Lock()
	defer p.saving.Unlock()
	p.runner.mu.Lock()
	text, err := json.Marshal(p.rec)
	listed := p.runner.pods[p.id] == p
	p.runner.mu.Unlock()
	if err != nil || !listed || bytes.Equal(text, p.saved) {
		return err
	}
	if err := atomicfile.Write(p.runner.root.record(p.id), text); err != nil {
		return err
	}
	p.saved = text
	return nil
}

// keepSaved stores what Ensure and Remove change, even while run is busy.
func (p *pod) keepSaved(ctx context.Context) {
	for retry := (pace.Backoff{Min: time.Second}); ctx.Err() == nil; {
		select {
		case <-p.dirty:
		case <-ctx.Done():
		}
		if err := p.save(); err != nil {
			p.log.WithError(err).Error("cannot store the pod's state")
			p.dirty.Ring()
			_ = retry.Wait(ctx) // The loop checks ctx.
		}
	}
}

// run returns when ctx ends or the pod is gone.
func (p *pod) run(ctx context.Context) {
	ctx, cancel := context.WithCancel(ctx)
	var saver sync.WaitGroup
	saver.Go(func() { p.keepSaved(ctx) })
	defer saver.Wait()
	defer cancel()
	defer p.stopWatching()

	p.endScript(ctx)
	for gone := false; !gone && ctx.Err() == nil; {
		goal, abandon := context.WithCancel(ctx)
		var wanted *manifest.Manifest
		p.locked(func() {
			p.abandon = abandon
			if !p.rec.Removing {
				wanted = p.rec.Wanted.Manifest
			}
		})
		if wanted == nil {
			p.retry(goal, func() (err error) { gone, err = p.remove(ctx, goal); return err })
		} else {
			p.retry(goal, func() error { return p.converge(ctx, goal, wanted) })
			<-goal.Done()
		}
		abandon()
	}
}

// retry reports each failure of attempt, until it succeeds or goal ends.
func (p *pod) retry(goal context.Context, attempt func() error) {
	for retry := (pace.Backoff{Min: 500 * time.Millisecond}); ; {
		err := attempt()
		if err == nil || goal.Err() != nil {
			return
		}
		p.log.WithError(err).Warn("cannot change the pod; will try again")
		p.setFailure(goal, err.Error())
		if retry.Wait(goal) != nil {
			return
		}
	}
}

func (p *pod) setFailure(goal context.Context, why string) {
	p.update(func() {
		if goal.Err() == nil {
			p.rec.Failure = why
		}
	})
}

// converge makes wanted run. Downloads end with goal, but a stop once begun is
// finished and followed by a start, so that the pod is not left without either.
func (p *pod) converge(ctx, goal context.Context, wanted *manifest.Manifest) error {
	old := p.rec.Current
	switch {
	case old == nil || old.halting():
	case old.Manifest.Revision == wanted.Revision:
		err := p.launch(ctx, goal)
		if err == nil {
			p.setFailure(goal, "")
		}
		return err
	case old.Phase != activating && p.unwatch == nil:
		p.watch(ctx, old)
	}
	next, err := p.prepare(goal, wanted)
	switch {
	case goal.Err() != nil:
		return goal.Err()
	case err == nil:
		p.setFailure(goal, "")
		return p.replace(ctx, goal, next)
	}
	err = fmt.Errorf("cannot install revision %s: %w", wanted.Revision, err)
	if old != nil && old.Phase != running {
		p.setFailure(goal, err.Error())
		if err := p.fallBack(ctx, goal, old); err != nil && goal.Err() == nil {
			p.log.WithError(err).Warn("cannot start the old revision either")
		}
	}
	return err
}

// fallBack runs a release that was caught starting or stopping.
func (p *pod) fallBack(ctx, goal context.Context, old *release) error {
	if old.halting() {
		return p.replace(ctx, goal, old.again())
	}
	return p.launch(ctx, goal)
}

func (p *pod) replace(ctx, goal context.Context, next *release) error {
	if err := p.halt(ctx); err != nil {
		return err
	}
	var removing bool
	p.update(func() {
		removing = p.rec.Removing
		if !removing {
			p.rec.Current = next
		}
	})
	if removing {
		return nil
	}
	p.log.WithFields(logrus.Fields{"revision": next.Manifest.Revision, "user": next.User.Name}).Info("starting the pod")
	return p.launch(ctx, goal)
}

// launch takes the current release from whatever phase it is in to running.
func (p *pod) launch(ctx, goal context.Context) error {
	r := p.rec.Current
	if r.Phase == activating {
		if err := p.home.activate(r); err != nil {
			return fmt.Errorf("cannot activate revision %s: %w", r.Manifest.Revision, err)
		}
		if err := p.runScripts(goal, r, "post-activate", scriptTimeout); err != nil {
			return err
		}
		p.update(func() { r.Phase = enabling })
	}
	if p.unwatch == nil {
		p.watch(ctx, r)
	}
	if r.Phase == enabling {
		if err := p.runScripts(goal, r, "enable", scriptTimeout); err != nil {
			return err
		}
		if err := p.home.prune(r); err != nil {
			p.log.WithError(err).Warn("cannot delete old installs")
		}
		p.update(func() {
			r.Phase, p.rec.Installed = running, r.Manifest
			if p.rec.Wanted.Revision == r.Manifest.Revision {
				p.rec.Installed = p.rec.Wanted
			}
		})
	}
	return nil
}

// halt disables and stops the current release, if there is one.
func (p *pod) halt(ctx context.Context) error {
	r := p.rec.Current
	if r == nil {
		return nil
	}
	p.stopWatching()
	p.log.WithField("revision", r.Manifest.Revision).Info("stopping the pod")
	if r.Phase != stopping && r.Phase != activating {
		p.update(func() { r.Phase = disabling })
		if err := p.runScripts(ctx, r, "disable", r.Manifest.TerminationGracePeriod); err != nil {
			return err
		}
	}
	p.update(func() { r.Phase = stopping })
	if err := p.runner.root.stopProcesses(ctx, r, math.MaxInt64); err != nil {
		return err
	}
	p.update(r.forgetProcesses)
	p.clearCgroups(ctx)
	return nil
}

func (p *pod) clearCgroups(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	for retry := (pace.Backoff{Min: 10 * time.Millisecond}); ; {
		err := p.runner.cgroups.Clear(p.id)
		if err == nil {
			return
		}
		if retry.Wait(ctx) != nil {
			p.log.WithError(err).Warn("cannot remove the pod's cgroups")
			return
		}
	}
}

// remove reports whether the pod has left the list. It stays if it is wanted again.
func (p *pod) remove(ctx, goal context.Context) (gone bool, err error) {
	if err := p.halt(ctx); err != nil || goal.Err() != nil {
		return false, err
	}
	p.update(func() { p.rec.Current, p.rec.Installed = nil, stored{} })
	r := p.runner
	if err := errors.Join(removeTree(string(p.home)), r.root.logs().Remove(p.id)); err != nil {
		return false, fmt.Errorf("cannot delete the pod's files: %w", err)
	}

	p.saving.Lock()
	defer p.saving.Unlock()
	p.saved = nil
	if err := os.Remove(r.root.record(p.id)); err != nil && !os.IsNotExist(err) {
		return false, err
	}
	r.mu.Lock()
	gone = p.rec.Removing
	if gone {
		delete(r.pods, p.id)
	}
	r.mu.Unlock()
	if gone {
		p.log.Info("removed the pod")
		r.cfg.Changed()
	}
	return gone, nil
}

package pods

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/dsfarm/dsfarm/internal/agent/pods/driver"
	"github.com/dsfarm/dsfarm/internal/agent/pods/folder"
	"github.com/dsfarm/dsfarm/internal/base/pace"
	"github.com/dsfarm/dsfarm/internal/spec/manifest"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// converge makes wanted run. Downloads end with goal, but a stop once begun is
// finished and followed by a start, so that the pod is not left without either.
func (p *pod) converge(ctx, goal context.Context, wanted *manifest.Manifest) error {
	old := p.state.Current
	switch {
	case old != nil && old.Halted && old.Manifest.Revision == wanted.Revision && old.unresolved == nil:
		return p.resume(ctx, goal, old)
	case old == nil || old.shuttingDown():
	case old.Manifest.Revision == wanted.Revision && old.unresolved == nil:
		// A revision that was given up may have fetched some.
		if err := p.pruneFetched(ctx, old); err != nil {
			p.log.WithError(err).Warn("cannot delete old installs")
		}
		return p.finishLaunch(ctx, goal)
	case old.Phase != activating && old.Phase != reloading && p.supervision == nil:
		p.supervise(ctx, old)
	}
	next, err := p.prepare(goal, wanted)
	switch {
	case goal.Err() != nil:
		return goal.Err()
	case err == nil:
		p.setFailure(goal, "")
		if err := p.replace(ctx, goal, next); err != nil || p.state.Current != next {
			return err
		}
		return p.finishLaunch(ctx, goal)
	}
	err = fmt.Errorf("cannot install revision %s: %w", wanted.Revision, err)
	if old != nil && old.Phase != running {
		p.setFailure(goal, p.hide(err.Error()))
		if err := p.fallBack(ctx, goal, old); err != nil && goal.Err() == nil {
			p.log.WithError(p.hideIn(err)).Warn("cannot start the old revision either")
		}
	}
	return err
}

// fallBack runs a release that was caught starting or stopping.
func (p *pod) fallBack(ctx, goal context.Context, old *release) error {
	if old.shuttingDown() {
		return p.replace(ctx, goal, old.unstartedCopy())
	}
	return p.launch(ctx, goal)
}

// replace launches next, by a reload of the current release's processes or after they have stopped.
func (p *pod) replace(ctx, goal context.Context, next *release) error {
	p.stopSupervising()
	doing := "starting the pod"
	if old := p.state.Current; canReload(old, next) {
		doing = "reloading the pod"
		next.takeOver(old)
	} else if err := p.shutDown(ctx); err != nil {
		return err
	} else {
		for _, pr := range next.Processes {
			pr.swept = true
		}
	}
	var removing bool
	p.locked(func() {
		removing = p.state.Removing
		if !removing {
			p.state.Current = next
		}
	})
	if removing {
		return nil
	}
	p.log.WithFields(logrus.Fields{"revision": next.Manifest.Revision, "user": next.User.Name}).Info(doing)
	return p.launch(ctx, goal)
}

// shutDown disables and stops the current release, if there is one, and leaves
// no process of the pod.
func (p *pod) shutDown(ctx context.Context) error {
	r := p.state.Current
	if r == nil {
		// A pod that has lost its state may have had services.
		p.runner.cfg.AwaitOffers(ctx)
		if err := p.runner.root.stopStrays(ctx, p.id, unknownGrace); err != nil {
			return err
		}
		p.clearCgroups(ctx)
		return nil
	}
	p.stopSupervising()
	p.log.WithField("revision", r.Manifest.Revision).Info("stopping the pod")
	if r.Phase != stopping && r.Phase != activating {
		p.update(func() { r.Phase = disabling })
		if err := p.drain(ctx, r); err != nil {
			return err
		}
		if err := p.runScripts(ctx, r, driver.Disable, r.Manifest.TerminationGracePeriod); err != nil {
			return err
		}
	}
	p.update(func() { r.Phase = stopping })
	if err := p.runner.root.stopProcesses(ctx, p.runner.drivers, r, math.MaxInt64); err != nil {
		return err
	}
	p.update(r.forgetProcesses)
	p.clearCgroups(ctx)
	return nil
}

func (p *pod) clearCgroups(ctx context.Context) {
	p.clearCgroup(ctx, p.id)
	p.clearCgroup(ctx, preflightGroup(p.id))
}

func (p *pod) clearCgroup(ctx context.Context, group types.PodID) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	for retry := (pace.Backoff{Min: 10 * time.Millisecond}); ; {
		err := p.runner.cgroups.Clear(group)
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
	if err := p.shutDown(ctx); err != nil || goal.Err() != nil {
		return false, err
	}
	if err := p.deleteUnmaskableLogs(); err != nil {
		return false, fmt.Errorf("cannot delete the pod's logs: %w", err)
	}
	p.update(func() { p.state.Current, p.state.Installed = nil, storedManifest{} })
	r := p.runner
	for _, d := range r.drivers.each() {
		if err := d.Forget(ctx, string(p.home)); err != nil {
			return false, fmt.Errorf("cannot delete what was kept for the pod: %w", err)
		}
	}
	dispose := r.retention.keep
	if r.cfg.Retain == 0 {
		dispose = r.root.deleteFiles
	}
	if err := errors.Join(r.root.logs().RemovePipes(p.id), folder.Remove(r.root.rendered(p.id)), p.forgetSecrets(), dispose(p.id)); err != nil {
		return false, fmt.Errorf("cannot put away the pod's files: %w", err)
	}

	p.saving.Lock()
	defer p.saving.Unlock()
	p.saved = nil
	if err := folder.IgnoreAbsent(os.Remove(r.root.stateFile(p.id))); err != nil {
		return false, err
	}
	r.mu.Lock()
	gone = p.state.Removing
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

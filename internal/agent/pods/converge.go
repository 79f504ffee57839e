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
)

// converge makes wanted run. Downloads end with goal, but a stop once begun is
// finished and followed by a start, so that the pod is not left without either.
func (p *pod) converge(ctx, goal context.Context, wanted *manifest.Manifest) error {
	old := p.state.Current
	switch {
	case old == nil || old.shuttingDown():
	case old.Manifest.Revision == wanted.Revision && old.unresolved == nil:
		// A revision that was given up may have fetched some.
		if err := p.pruneArtifacts(old); err != nil {
			p.log.WithError(err).Warn("cannot delete old artifacts")
		}
		err := p.launch(ctx, goal)
		if err == nil {
			p.setFailure(goal, "")
		}
		return err
	case old.Phase != activating && p.endSupervision == nil:
		p.supervise(ctx, old)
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

func (p *pod) replace(ctx, goal context.Context, next *release) error {
	if err := p.shutDown(ctx); err != nil {
		return err
	}
	var removing bool
	p.update(func() {
		removing = p.state.Removing
		if !removing {
			p.state.Current = next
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
	r := p.state.Current
	if r.Phase == activating {
		if err := p.activate(r); err != nil {
			return fmt.Errorf("cannot activate revision %s: %w", r.Manifest.Revision, err)
		}
		if err := p.runScripts(goal, r, driver.PostActivate, scriptTimeout); err != nil {
			return err
		}
		p.update(func() { r.Phase = enabling })
	}
	if p.endSupervision == nil {
		p.supervise(ctx, r)
	}
	if r.Phase == enabling {
		if err := p.runScripts(goal, r, driver.Enable, scriptTimeout); err != nil {
			return err
		}
		if err := p.prune(r); err != nil {
			p.log.WithError(err).Warn("cannot delete old installs")
		}
		p.update(func() {
			r.Phase, p.state.Installed = running, r.Manifest
			if p.state.Wanted.Revision == r.Manifest.Revision {
				p.state.Installed = p.state.Wanted
			}
		})
	}
	return nil
}

// activate makes r the release that the pod's home holds.
func (p *pod) activate(r *release) error {
	if r.unresolved != nil {
		return r.unresolved
	}
	if err := errors.Join(p.home.handTo(r), p.writeFiles(r)); err != nil {
		return err
	}
	for i := range r.Manifest.Launchables {
		d, l := p.driverFor(r, &r.Manifest.Launchables[i])
		if err := d.Activate(l); err != nil {
			return err
		}
	}
	return nil
}

// prune deletes what other revisions left in the home. Every driver is asked,
// since an earlier revision may have had a type that r lacks.
func (p *pod) prune(r *release) error {
	inUse := map[manifest.Type][]driver.Launchable{}
	for i := range r.Manifest.Launchables {
		_, l := p.driverFor(r, &r.Manifest.Launchables[i])
		inUse[l.Type] = append(inUse[l.Type], l)
	}
	err := errors.Join(p.home.pruneConfig(r), p.pruneArtifacts(r))
	for kind, d := range p.runner.drivers {
		err = errors.Join(err, d.Prune(string(p.home), inUse[kind]))
	}
	return err
}

// shutDown disables and stops the current release, if there is one, and leaves
// no process of the pod.
func (p *pod) shutDown(ctx context.Context) error {
	r := p.state.Current
	if r == nil {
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
	if err := p.shutDown(ctx); err != nil || goal.Err() != nil {
		return false, err
	}
	p.update(func() { p.state.Current, p.state.Installed = nil, storedManifest{} })
	r := p.runner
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
	if err := os.Remove(r.root.stateFile(p.id)); err != nil && !os.IsNotExist(err) {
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

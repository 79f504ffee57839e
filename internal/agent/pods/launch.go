package pods

import (
	"context"
	"errors"
	"fmt"

	"github.com/dsfarm/dsfarm/internal/agent/pods/driver"
)

// finishLaunch is launch for the wanted release, whose init it waits for.
func (p *pod) finishLaunch(ctx, goal context.Context) error {
	if err := p.launch(ctx, goal); err != nil {
		return err
	}
	p.setFailure(goal, "")
	select {
	case <-p.supervision.started:
		return p.launch(ctx, goal)
	case <-goal.Done():
		return goal.Err()
	}
}

// launch takes the current release from whatever phase it is in to running, or
// as far as it gets until its init has succeeded. Activation can be repeated, so it
// waits for no save: each process is saved before it runs, and the phase with it.
func (p *pod) launch(ctx, goal context.Context) error {
	r := p.state.Current
	switch r.Phase {
	case activating:
		if err := p.activate(r); err != nil {
			return fmt.Errorf("cannot activate revision %s: %w", r.Manifest.Revision, err)
		}
		if err := p.runScripts(goal, r, driver.PostActivate, scriptTimeout); err != nil {
			return err
		}
		p.locked(func() { r.Phase = enabling })
	case reloading:
		p.saveOrRetry()
		if err := p.reload(ctx, goal, r); err != nil {
			return fmt.Errorf("cannot reload to revision %s: %w", r.Manifest.Revision, err)
		}
		p.markRunning(ctx, r)
	}
	if p.supervision == nil {
		p.supervise(ctx, r)
	}
	if r.Phase == enabling && p.supervision.hasStarted() {
		if err := p.runScripts(goal, r, driver.Enable, scriptTimeout); err != nil {
			return err
		}
		p.markRunning(ctx, r)
	}
	return nil
}

func (p *pod) markRunning(ctx context.Context, r *release) {
	if err := errors.Join(p.home.pruneConfig(r), p.pruneFetched(ctx, r)); err != nil {
		p.log.WithError(err).Warn("cannot delete old installs")
	}
	p.update(func() {
		r.Phase, p.state.Installed = running, storedManifest{r.source}
		if p.state.Wanted.Revision == r.Manifest.Revision {
			p.state.Installed = p.state.Wanted
		}
	})
}

// furnish puts r's manifest and files in the places that its processes read.
func (p *pod) furnish(r *release) error {
	if r.unresolved != nil {
		return r.unresolved
	}
	return errors.Join(p.home.handTo(r), p.writeFiles(r))
}

// activate makes r the release that the pod's home holds.
func (p *pod) activate(r *release) error {
	if err := p.furnish(r); err != nil {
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

// pruneFetched deletes what was fetched for other revisions than r. Every driver is
// asked, since one of those may have had a type that r lacks.
func (p *pod) pruneFetched(ctx context.Context, r *release) error {
	inUse := map[driver.Driver][]driver.Launchable{}
	for i := range r.Manifest.Launchables {
		d, l := p.driverFor(r, &r.Manifest.Launchables[i])
		inUse[d] = append(inUse[d], l)
	}
	err := p.pruneArtifacts(r)
	for _, d := range p.runner.drivers.each() {
		err = errors.Join(err, d.Prune(ctx, string(p.home), inUse[d]))
	}
	return err
}

package pods

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/dsfarm/dsfarm/internal/agent/pods/driver"
	"github.com/dsfarm/dsfarm/internal/base/pace"
	"github.com/dsfarm/dsfarm/internal/spec/manifest"
	"github.com/dsfarm/dsfarm/internal/store/nodeinfo"
)

// canReload decides whether old's processes can become next's, or must be restarted.
func canReload(old, next *release) bool {
	if old == nil || old.unresolved != nil || old.Phase != running && old.Phase != reloading {
		return false
	}
	if name := next.Manifest.Values.Restart; name != "" && name != old.Manifest.Values.Restart {
		return false
	}
	same := old.Manifest.StartsLike(next.Manifest.Manifest) && reflect.DeepEqual(old.User, next.User) &&
		maps.Equal(old.Installs, next.Installs) && maps.Equal(old.Artifacts, next.Artifacts)
	daemons := old.daemons()
	if same && nothingToReread(old, next) {
		return !slices.ContainsFunc(daemons, func(p *process) bool { return p.State != steady && p.State != finished })
	}
	// A process that has only just started may have no handler for a signal yet.
	return same && len(daemons) > 0 && !slices.ContainsFunc(daemons, func(p *process) bool {
		return p.State != steady || old.launchable(p.Launchable).Reload.IsZero()
	})
}

// nothingToReread reports whether next changes only what old's processes never see.
func nothingToReread(old, next *release) bool {
	settled := old.Phase == running || old.Undisturbed
	return settled && old.Secrets == next.Secrets && old.Manifest.Status.Host == next.Manifest.Status.Host &&
		old.Manifest.DiffersInServicesAlone(next.Manifest.Manifest)
}

// takeOver gives r the processes of old, and the config paths that they were started with.
func (r *release) takeOver(old *release) {
	r.Processes, r.ConfigName, r.Check = old.Processes, old.configName(), old.Check
	r.Phase, r.ReloadedFrom, r.Undisturbed = reloading, old.Manifest.Revision, nothingToReread(old, r)
}

// reload swaps the files of a release that has taken over, and has its processes read them.
func (p *pod) reload(ctx, goal context.Context, r *release) error {
	if err := p.furnish(r); err != nil {
		return err
	}
	if p.supervision == nil {
		p.supervise(ctx, r)
	}
	if r.Undisturbed {
		return nil
	}
	for i := range r.Manifest.Launchables {
		l := &r.Manifest.Launchables[i]
		if err := p.reloadLaunchable(goal, r, l); err != nil {
			return fmt.Errorf("launchable %s: %w", l.ID, err)
		}
	}
	// A signal has no answer, so the program is given time to act on it, or to die of it.
	if err := pace.Sleep(goal, settleTime); err != nil {
		return err
	}
	var result checkResult
	if r.Manifest.Status.HasCheck() {
		result = p.check(goal, r)
	}
	p.update(func() {
		// The checks that follow judge one that has not passed.
		r.Check = checkResult{}
		if _, up := r.processesUpSince(); up && result.Status == nodeinfo.Passing {
			r.Check = result
		}
	})
	return nil
}

// reloadLaunchable leaves out a process that is not steady, as it starts with the new files.
func (p *pod) reloadLaunchable(ctx context.Context, r *release, spec *manifest.Launchable) error {
	var targets []driver.Process
	p.locked(func() {
		for _, pr := range r.daemons() {
			if pr.Launchable == spec.ID && pr.State == steady {
				targets = append(targets, p.runner.root.driverProcess(r, pr))
			}
		}
	})
	d, l := p.driverFor(r, spec)
	if script, found := d.Script(l, driver.Reload); found && len(targets) > 0 {
		return p.runScript(ctx, r, scriptRun{
			hook: driver.Reload, command: script, stream: scriptStream, timeout: p.runner.cfg.CommandTimeout,
			limits: r.Manifest.Manifest, launchable: spec,
		})
	}
	for _, target := range targets {
		if err := d.Signal(target, spec.Reload.Signal); err != nil {
			return fmt.Errorf("cannot send %s: %w", spec.Reload.Signal, err)
		}
	}
	return nil
}

package pods

import (
	"context"
	"errors"
	"fmt"

	"github.com/dsfarm/dsfarm/internal/agent/pods/driver"
	"github.com/dsfarm/dsfarm/internal/agent/proc"
	"github.com/dsfarm/dsfarm/pkg/types"
)

const preflightStream = "+preflight"

// preflightGroup names the cgroup of a pod's preflights. It has the new revision's
// limits, so that those neither reach the old processes nor are shared with them.
func preflightGroup(id types.PodID) types.PodID { return id + preflightStream }

// preflight runs each launchable's preflight against a staged release.
func (p *pod) preflight(ctx context.Context, staged *release) error {
	limits := *staged.Manifest.Manifest
	limits.ID = preflightGroup(p.id)
	for i := range staged.Manifest.Launchables {
		d, l := p.driverFor(staged, &staged.Manifest.Launchables[i])
		script, found := d.Script(l, driver.Preflight)
		if !found {
			continue
		}
		err := p.runScript(ctx, staged, scriptRun{
			hook: driver.Preflight, command: script, stream: preflightStream, timeout: p.runner.cfg.CommandTimeout,
			limits: &limits, launchable: l.Launchable,
		})
		if err := errors.Join(err, p.clearPreflight(context.WithoutCancel(ctx), d)); err != nil {
			return fmt.Errorf("launchable %s: %w", l.ID, err)
		}
	}
	return nil
}

// clearPreflight kills whatever a preflight has left running.
func (p *pod) clearPreflight(ctx context.Context, d driver.Driver) error {
	ctx, cancel := context.WithTimeout(ctx, killTimeout)
	defer cancel()
	root := p.runner.root
	defer p.clearCgroup(ctx, preflightGroup(p.id))
	if err := d.Stop(ctx, driver.Process{Home: string(p.home), Name: preflightStream}, 0); err != nil {
		return err
	}
	return proc.StopMatching(ctx, func(pid proc.ID) bool {
		return pid.Mark() == root.mark(p.id, preflightStream) && root.isSeenBy(pid, p.id)
	}, 0)
}

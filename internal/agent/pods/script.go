package pods

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/dsfarm/dsfarm/internal/agent/pods/driver"
	"github.com/dsfarm/dsfarm/internal/agent/proc"
	"github.com/dsfarm/dsfarm/internal/spec/manifest"
)

const (
	// scriptTimeout bounds the post-activate and enable scripts.
	scriptTimeout = 5 * time.Minute
	// scriptStream cannot be a process's name, as no launchable's starts with '+'.
	scriptStream = "+scripts"
)

// runScripts runs each launchable's script for a hook, where there is one. A
// script's failure is only logged, so the one error is ctx's.
func (p *pod) runScripts(ctx context.Context, r *release, hook driver.Hook, timeout time.Duration) error {
	for i := range r.Manifest.Launchables {
		d, l := p.driverFor(r, &r.Manifest.Launchables[i])
		script, found := d.Script(l, hook)
		if !found {
			continue
		}
		err := p.runScript(ctx, r, l.Launchable, script, timeout)
		if err != nil && ctx.Err() != nil {
			return ctx.Err()
		} else if err != nil {
			l.Log.WithError(err).Warnf("the %s script failed", hook)
		}
	}
	return nil
}

func (p *pod) runScript(ctx context.Context, r *release, l *manifest.Launchable, script proc.Command, timeout time.Duration) error {
	output, err := p.runner.logs.Open(p.id, scriptStream, r.User.UID)
	if err != nil {
		return err
	}
	defer output.Close()
	defer p.endScript(ctx)
	script.Mark = p.runner.root.mark(p.id, scriptStream)
	id, err := proc.Start(script, output.Pipe, func(id proc.ID) error {
		p.locked(func() { p.state.Script = id })
		return errors.Join(p.runner.cgroups.Place(id.PID, r.Manifest.Manifest, l), p.save())
	})
	if err != nil {
		return err
	}
	limited, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	if id.Wait(limited) != nil {
		return fmt.Errorf("it did not end within %s", timeout)
	}
	if exit := id.Reap(); !exit.Success() {
		return fmt.Errorf("it %s", exit)
	}
	return nil
}

// endScript kills a script that is overdue, or that an earlier agent left.
func (p *pod) endScript(ctx context.Context) {
	if id := p.state.Script; id != (proc.ID{}) {
		if err := kill(context.WithoutCancel(ctx), id); err != nil {
			p.log.WithError(err).Warn("a lifecycle script does not end")
		}
		p.update(func() { p.state.Script = proc.ID{} })
	}
}

package pods

import (
	"context"
	"errors"
	"fmt"
	"strings"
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
		err := p.runScript(ctx, r, scriptRun{
			hook: hook, command: script, stream: scriptStream, timeout: timeout, limits: r.Manifest.Manifest, launchable: l.Launchable,
		})
		if err != nil && ctx.Err() != nil {
			return ctx.Err()
		} else if err != nil {
			l.Log.WithError(p.hideIn(err)).Warnf("the %s script failed", hook)
		}
	}
	return nil
}

// scriptRun is a command that is run to its end, at a hook.
type scriptRun struct {
	hook    driver.Hook
	command proc.Command
	stream  string
	timeout time.Duration
	// limits and launchable choose its cgroup.
	limits     *manifest.Manifest
	launchable *manifest.Launchable
}

// runScript returns an error with the end of the script's output, unless it succeeds.
func (p *pod) runScript(ctx context.Context, r *release, s scriptRun) error {
	output, err := p.runner.logs.Open(p.id, s.stream, r.User.UID)
	if err != nil {
		return err
	}
	defer output.Close()
	defer p.endScript(ctx)
	output.Mark()
	s.command.Mark = p.runner.root.mark(p.id, s.stream)
	d, l := p.driverFor(r, s.launchable)
	id, err := d.Start(ctx, l, driver.Job{
		Name: s.stream, Hook: s.hook, Command: s.command, Output: output.Pipe, Cgroup: p.runner.cgroups.Slot(s.limits, s.launchable),
		Admit: func(id proc.ID) error {
			p.locked(func() { p.state.Script = id })
			return p.save()
		},
	})
	limited, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	how := fmt.Sprintf("did not end within %s", s.timeout)
	if err != nil {
		how = fmt.Sprintf("cannot start: %v", err)
	} else if id.Wait(limited) == nil {
		exit := id.Reap()
		if exit.Success() {
			return nil
		}
		how = exit.String()
	}
	// A file's own name says more than its path, and leaves room for the rest.
	tail := strings.ReplaceAll(wholeLines(output.Tail(tailBytes)), string(p.filesOf(r))+"/", "")
	return errors.New(withOutput(fmt.Sprintf("%s %s", s.hook, how), p.excerpt(tail, r)))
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

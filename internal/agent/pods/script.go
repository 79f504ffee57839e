package pods

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/dsfarm/dsfarm/internal/agent/proc"
	"github.com/dsfarm/dsfarm/internal/spec/manifest"
)

const (
	// scriptTimeout bounds bin/post-activate and bin/enable.
	scriptTimeout = 5 * time.Minute
	// scriptStream cannot be a process's name, as no launchable's starts with '+'.
	scriptStream = "+scripts"
)

// runScripts runs bin/<name> of each hoist launchable that has one. A script's
// failure is only logged, so the one error is ctx's.
func (p *pod) runScripts(ctx context.Context, r *release, name string, timeout time.Duration) error {
	for i := range r.Manifest.Launchables {
		l := &r.Manifest.Launchables[i]
		if l.Type != manifest.Hoist {
			continue
		}
		path := filepath.Join(p.home.launchableRoot(r, l), "bin", name)
		if _, err := os.Lstat(path); err != nil {
			continue
		}
		err := p.runScript(ctx, r, l, path, timeout)
		if err != nil && ctx.Err() != nil {
			return ctx.Err()
		} else if err != nil {
			p.log.WithError(err).WithField("launchable", l.ID).Warnf("bin/%s failed", name)
		}
	}
	return nil
}

func (p *pod) runScript(ctx context.Context, r *release, l *manifest.Launchable, path string, timeout time.Duration) error {
	output, err := p.runner.logs.Open(p.id, scriptStream, r.User.UID)
	if err != nil {
		return err
	}
	defer output.Close()
	defer p.endScript(ctx)
	id, err := proc.Start(p.command(r, l, []string{path}), output.Pipe, func(id proc.ID) error {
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

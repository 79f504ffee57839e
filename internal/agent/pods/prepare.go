package pods

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/dsfarm/dsfarm/internal/agent/pods/folder"
	"github.com/dsfarm/dsfarm/internal/spec/manifest"
)

// prepare does all that can be done for a revision while the old one runs.
func (p *pod) prepare(ctx context.Context, wanted *manifest.Manifest) (*release, error) {
	m, err := p.trusted(wanted)
	if err != nil {
		return nil, err
	}
	if err := p.runner.retention.giveBack(p.id); err != nil {
		return nil, err
	}
	if err := checkRunnable(m, p.runner.Features()); err != nil {
		return nil, err
	}
	user, err := chooseAccount(m, ownAccount(), p.runner.cfg.FallbackUser, hostUsers)
	if err != nil {
		return nil, err
	}
	p.letIn(user)
	if err := folder.MakeOwn(string(p.home), homeMode); err != nil {
		return nil, err
	}
	if err := folder.MakeOwn(p.home.path("config"), 0o755); err != nil {
		return nil, err
	}
	r := &release{source: m, Node: &nodeValues{Address: p.runner.cfg.Address()}, User: user, Installs: map[string]string{}, Phase: activating}
	if err := p.readSecrets(ctx, r); err != nil {
		return nil, err
	}
	if err := p.resolve(r); err != nil {
		return nil, err
	}
	if err := p.findOwner(ctx, r); err != nil {
		return nil, err
	}
	if err := p.fetchArtifacts(ctx, r); err != nil {
		return nil, err
	}
	for i := range m.Launchables {
		if err := p.prepareLaunchable(ctx, r, &r.Manifest.Launchables[i]); err != nil {
			return nil, fmt.Errorf("launchable %s: %w", m.Launchables[i].ID, err)
		}
	}
	if err := r.checkKeepsProcesses(p.state.Current); err != nil {
		return nil, err
	}
	if err := p.checkSizes(r); err != nil {
		return nil, err
	}
	return r, p.tryOut(ctx, r)
}

// tryOut checks a release against a staged copy of its files.
func (p *pod) tryOut(ctx context.Context, r *release) error {
	defer p.unstage(r)
	staged, err := p.stage(r)
	if err != nil {
		return err
	}
	// An install's scripts, or init, may yet provide a program.
	if len(r.Installs) == 0 && len(r.Manifest.Init) == 0 {
		for _, pr := range r.Processes {
			if err := p.checkProgram(staged, pr); err != nil {
				return fmt.Errorf("launchable %s: %w", pr.Launchable, err)
			}
		}
	}
	if p.state.Current == nil {
		// With no old user to keep it for, a preflight can write in the home.
		if err := os.Lchown(string(p.home), -1, r.owner().GID); err != nil {
			return err
		}
	}
	return p.preflight(ctx, staged)
}

// checkSizes refuses a release that has a command which the kernel would refuse.
func (p *pod) checkSizes(r *release) error {
	for _, pr := range r.Processes {
		if err := p.processCommand(r, pr).CheckSize(); err != nil {
			return fmt.Errorf("launchable %s: %w", pr.Launchable, err)
		}
	}
	if err := p.checkCommand(r).CheckSize(); err != nil {
		return fmt.Errorf("status.command: %w", err)
	}
	return nil
}

func (p *pod) checkProgram(r *release, pr *process) error {
	path, err := p.processCommand(r, pr).Program()
	if err == nil && filepath.IsAbs(path) {
		if _, err := exec.LookPath(path); err != nil {
			return fmt.Errorf("cannot run %.200q: %w", path, errors.Unwrap(err))
		}
	}
	return err
}

func (p *pod) prepareLaunchable(ctx context.Context, r *release, spec *manifest.Launchable) error {
	d, l := p.driverFor(r, spec)
	prepared, err := d.Prepare(ctx, l)
	if err != nil {
		return err
	}
	if prepared.Install != "" {
		r.Installs[l.ID] = prepared.Install
	}
	for _, program := range prepared.Programs {
		r.add(&process{Name: program.Name, Launchable: l.ID, EntryPoint: program.EntryPoint})
	}
	return nil
}

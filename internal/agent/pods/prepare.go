package pods

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"github.com/dsfarm/dsfarm/internal/agent/artifact"
	"github.com/dsfarm/dsfarm/internal/spec/manifest"
)

const (
	defaultEntryPoint = "bin/launch"
	downloadStall     = time.Minute
	// installsMark tells a launchable's folder from one that the pod made.
	installsMark = ".launchable"
)

// prepare does all that can be done for a revision while the old one runs.
func (p *pod) prepare(ctx context.Context, m *manifest.Manifest) (*release, error) {
	for _, l := range m.Launchables {
		if l.Unsupported != "" {
			return nil, fmt.Errorf("launchable %.64q is unsupported: %s", l.ID, l.Unsupported)
		}
	}
	user, err := chooseAccount(m, ownAccount(), p.runner.cfg.FallbackUser, findAccount)
	if err != nil {
		return nil, err
	}
	if err := ownDir(string(p.home), homeMode); err != nil {
		return nil, err
	}
	if err := ownDir(p.home.path("config"), 0o755); err != nil {
		return nil, err
	}
	r := &release{Manifest: storedManifest{m}, User: user, Installs: map[string]string{}, Phase: activating}
	for i := range m.Launchables {
		if err := p.prepareLaunchable(ctx, r, &m.Launchables[i]); err != nil {
			return nil, fmt.Errorf("launchable %s: %w", m.Launchables[i].ID, err)
		}
	}
	// An artifact's scripts may yet provide a program.
	if len(r.Installs) == 0 {
		for _, pr := range r.Processes {
			if err := p.checkProgram(r, pr); err != nil {
				return nil, fmt.Errorf("launchable %s: %w", pr.Launchable, err)
			}
		}
	}
	return r, p.home.writeConfig(r)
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

func (p *pod) prepareLaunchable(ctx context.Context, r *release, l *manifest.Launchable) error {
	if l.Type == manifest.Exec {
		r.add(&process{Name: l.ID, Launchable: l.ID})
		return nil
	}
	if l.DigestLocation != "" || l.NoHaltOnUpdate {
		p.log.WithField("launchable", l.ID).Warn("digest_location and no_halt_on_update are not supported, and are ignored")
	}
	// The user is part of the version, since the files are that user's.
	version := sha256.Sum256(fmt.Appendf(nil, "%q %q %d", l.Location, l.SHA256, r.User.UID))
	r.Installs[l.ID] = fmt.Sprintf("%s_%x", l.ID, version[:8])
	if err := p.install(ctx, r, l); err != nil {
		return err
	}
	paths, err := entryPoints(p.home.launchableRoot(r, l), l.EntryPoints)
	for _, path := range paths {
		r.add(&process{Name: l.ID + "__" + filepath.Base(path), Launchable: l.ID, EntryPoint: path})
	}
	return err
}

// install fetches an artifact, unless it is there. An install appears whole or
// not at all.
func (p *pod) install(ctx context.Context, r *release, l *manifest.Launchable) error {
	for _, dir := range []string{p.home.path(l.ID), p.home.path(l.ID, "installs")} {
		if err := ownDir(dir, 0o755); err != nil {
			return err
		}
	}
	if err := os.WriteFile(p.home.path(l.ID, installsMark), nil, 0o644); err != nil {
		return err
	}
	// Revisions that never ran must not pile up.
	if err := p.home.pruneInstalls(l.ID, r.Installs[l.ID]); err != nil {
		return err
	}
	final := p.home.launchableRoot(r, l)
	if _, err := os.Lstat(final); err == nil {
		return nil
	}
	// The outer folder keeps the pod's user out until the agent has finished.
	staging := p.home.path(l.ID, "installs", "+staging")
	dir := filepath.Join(staging, "files")
	defer func() { _ = removeTree(staging) }() // The next install prunes it.
	if err := errors.Join(ownDir(staging, 0o700), ownDir(dir, 0o755)); err != nil {
		return err
	}
	source := artifact.Source{Location: l.Location, SHA256: l.SHA256, MaxBytes: p.runner.cfg.ArtifactBytes, Stall: downloadStall}
	if err := artifact.Install(ctx, source, dir); err != nil {
		return err
	}
	if r.User.credential() != nil {
		err := filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
			return errors.Join(err, os.Lchown(path, r.User.UID, r.User.GID))
		})
		if err != nil {
			return err
		}
	}
	return os.Rename(dir, final)
}

// entryPoints lists an install's programs. It follows no link out of dir.
func entryPoints(dir string, named []string) ([]string, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	defer func() { _ = root.Close() }()
	if len(named) == 0 {
		if _, err := root.Lstat(defaultEntryPoint); errors.Is(err, fs.ErrNotExist) {
			return nil, nil
		}
		named = []string{defaultEntryPoint}
	}
	var paths []string
	for _, path := range named {
		path = filepath.Clean(path)
		if _, err := root.Lstat(path); err != nil {
			return nil, fmt.Errorf("entry point %.200q is not in the artifact; correct entry_points", path)
		}
		if info, err := root.Stat(path); err != nil || !info.IsDir() {
			if !mayRun(root, path) {
				return nil, fmt.Errorf("entry point %.200q is not executable; chmod +x it in the artifact", path)
			}
			paths = append(paths, path)
			continue
		}
		entries, err := fs.ReadDir(root.FS(), path)
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			if inner := filepath.Join(path, entry.Name()); mayRun(root, inner) {
				paths = append(paths, inner)
			}
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths), nil
}

// mayRun leaves a link out of the install to be judged when the pod's user runs it.
func mayRun(root *os.Root, path string) bool {
	info, err := root.Stat(path)
	return err != nil || info.Mode().IsRegular() && info.Mode()&0o111 != 0
}

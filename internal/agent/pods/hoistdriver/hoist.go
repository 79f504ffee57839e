// Package hoistdriver runs hoist launchables: the entry points of an archive,
// which it unpacks in the pod's home.
package hoistdriver

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/dsfarm/dsfarm/internal/agent/pods/driver"
	"github.com/dsfarm/dsfarm/internal/agent/proc"
	"github.com/dsfarm/dsfarm/internal/spec/manifest"
	"github.com/dsfarm/dsfarm/internal/store/nodeinfo"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// Driver is a driver.Driver.
type Driver struct {
	// ArtifactBytes limits an artifact, both packed and unpacked.
	ArtifactBytes int64
}

func (Driver) Features() ([]types.Feature, error) {
	return []types.Feature{nodeinfo.FeatureHoist}, nil
}

func (Driver) RunsAs(_ context.Context, l driver.Launchable) (driver.Account, string, error) {
	return l.User, "", nil
}

// Prepare installs the artifact, and finds its entry points.
func (d Driver) Prepare(ctx context.Context, l driver.Launchable) (driver.Prepared, error) {
	if l.DigestLocation != "" || l.NoHaltOnUpdate {
		l.Log.Warn("digest_location and no_halt_on_update are not supported, and are ignored")
	}
	l.Install = installName(l)
	if err := d.install(ctx, l); err != nil {
		return driver.Prepared{}, err
	}
	paths, err := entryPoints(installDir(l), l.EntryPoints)
	if err != nil {
		return driver.Prepared{}, err
	}
	if len(paths) == 0 && !l.DataOnly {
		if err := checkNotNested(installDir(l)); err != nil {
			return driver.Prepared{}, err
		}
	}
	prepared := driver.Prepared{Install: l.Install}
	for _, path := range paths {
		prepared.Programs = append(prepared.Programs, driver.Program{Name: l.ID + "__" + filepath.Base(path), EntryPoint: path})
	}
	return prepared, nil
}

// Activate points the link current at l's install, and last at the one before.
func (Driver) Activate(l driver.Launchable) error {
	dir := dirOf(l)
	target := filepath.Join(installsName, l.Install)
	old, err := os.Readlink(dir.path(currentLink))
	if old == target {
		return nil
	}
	if err == nil {
		if err := os.Rename(dir.path(currentLink), dir.path(lastLink)); err != nil {
			return err
		}
	}
	return os.Symlink(target, dir.path(currentLink))
}

func (Driver) Command(l driver.Launchable, entryPoint string) proc.Command {
	dir := installDir(l)
	return l.HostProgram(dir, entryPoint, []string{filepath.Join(dir, entryPoint)})
}

// Script returns the manifest's command for a hook that takes one, and else the install's bin/<hook>.
func (Driver) Script(l driver.Launchable, hook driver.Hook) (proc.Command, bool) {
	dir := installDir(l)
	if args, isManifests := l.Asked(hook); isManifests {
		return l.HostCommand(dir, args), args != nil
	}
	path := filepath.Join(dir, "bin", string(hook))
	if _, err := os.Lstat(path); err != nil {
		return proc.Command{}, false
	}
	return l.HostCommand(dir, []string{path}), true
}

func (Driver) Start(_ context.Context, _ driver.Launchable, job driver.Job) (proc.ID, error) {
	return job.StartOnHost()
}

func (Driver) Signal(p driver.Process, signal manifest.Signal) error { return p.SignalLeader(signal) }

func (Driver) Stop(ctx context.Context, p driver.Process, grace time.Duration) error {
	return p.StopGroup(ctx, grace)
}

// Prune keeps the current and last installs of the launchables in use, and no others.
func (Driver) Prune(_ context.Context, home string, inUse []driver.Launchable) error {
	entries, err := os.ReadDir(home)
	for _, entry := range entries {
		dir := launchableDir(filepath.Join(home, entry.Name()))
		if !dir.isMarked() {
			continue
		}
		i := slices.IndexFunc(inUse, func(l driver.Launchable) bool { return l.ID == entry.Name() })
		if i >= 0 {
			err = errors.Join(err, dir.pruneInstalls(inUse[i].Install))
		} else {
			err = errors.Join(err, dir.remove())
		}
	}
	return err
}

func (Driver) Forget(context.Context, string) error { return nil }

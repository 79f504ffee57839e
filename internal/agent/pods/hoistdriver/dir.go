package hoistdriver

import (
	"os"
	"path/filepath"

	"github.com/dsfarm/dsfarm/internal/agent/artifact"
	"github.com/dsfarm/dsfarm/internal/agent/pods/driver"
	"github.com/dsfarm/dsfarm/internal/agent/pods/folder"
)

// The names in a launchable's folder.
const (
	installsName = "installs"
	doomedName   = "+deleted"
	currentLink  = "current"
	lastLink     = "last"
	// markName tells a launchable's folder from one that the pod made.
	markName = ".launchable"
)

// launchableDir is the path of a launchable's folder in its pod's home.
type launchableDir string

func dirOf(l driver.Launchable) launchableDir { return launchableDir(filepath.Join(l.Home, l.ID)) }

func installDir(l driver.Launchable) string { return dirOf(l).path(installsName, l.Install) }

func (d launchableDir) path(names ...string) string {
	return filepath.Join(string(d), filepath.Join(names...))
}

func (d launchableDir) create() error {
	for _, path := range []string{d.path(), d.path(installsName)} {
		if err := folder.MakeOwn(path, 0o755); err != nil {
			return err
		}
	}
	return os.WriteFile(d.path(markName), nil, 0o644)
}

func (d launchableDir) isMarked() bool {
	_, err := os.Lstat(d.path(markName))
	return err == nil && folder.IsOwn(d.path())
}

// pruneInstalls keeps what the links point to, and one more install.
func (d launchableDir) pruneInstalls(keep string) error {
	// A link that is missing keeps nothing.
	current, _ := os.Readlink(d.path(currentLink))
	last, _ := os.Readlink(d.path(lastLink))
	return artifact.Prune(d.path(installsName), keep, filepath.Base(current), filepath.Base(last))
}

// remove follows no link out of the home, where a container's root can pass for the agent.
func (d launchableDir) remove() error {
	if err := folder.CheckNoMounts(d.path()); err != nil {
		return err
	}
	home, err := os.OpenRoot(filepath.Dir(d.path()))
	if err != nil {
		return err
	}
	defer func() { _ = home.Close() }()
	own := filepath.Base(d.path())
	// After a crash no half of an install has its name, and the mark is there for the next call.
	if err := folder.RemoveIn(home, filepath.Join(own, doomedName)); err != nil {
		return err
	}
	if err := folder.IgnoreAbsent(home.Rename(filepath.Join(own, installsName), filepath.Join(own, doomedName))); err != nil {
		return err
	}
	for _, name := range []string{currentLink, lastLink, doomedName, markName} {
		if err := folder.RemoveIn(home, filepath.Join(own, name)); err != nil {
			return err
		}
	}
	_ = home.Remove(own) // It stays if anything else is in it.
	return nil
}

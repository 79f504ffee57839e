package hoistdriver

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/dsfarm/dsfarm/internal/agent/artifact"
	"github.com/dsfarm/dsfarm/internal/agent/pods/driver"
	"github.com/dsfarm/dsfarm/internal/agent/pods/folder"
)

// The names in a launchable's folder.
const (
	installsName = "installs"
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

func (d launchableDir) remove() error {
	err := artifact.Prune(d.path(installsName))
	for _, name := range []string{installsName, currentLink, lastLink, markName} {
		err = errors.Join(err, folder.Remove(d.path(name)))
	}
	_ = os.Remove(d.path()) // It stays if anything else is in it.
	return err
}

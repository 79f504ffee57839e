package pods

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/dsfarm/dsfarm/internal/base/atomicfile"
	"github.com/dsfarm/dsfarm/internal/spec/manifest"
)

// home is the path of a pod's folder.
//
// The agent owns it, and every folder below it that the agent writes in. The
// pod's user can add to it through its group, but it is sticky, so that user
// cannot swap one of those folders for a link.
type home string

const homeMode = fs.ModeSticky | 0o775

func (h home) path(names ...string) string { return filepath.Join(string(h), filepath.Join(names...)) }

func (h home) launchableRoot(r *release, l *manifest.Launchable) string {
	if l.Type != manifest.Hoist {
		return string(h)
	}
	return h.path(l.ID, "installs", r.Installs[l.ID])
}

// ownDir makes a folder, or checks that the one there is the agent's own.
func ownDir(path string, mode fs.FileMode) error {
	if err := os.Mkdir(path, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	if !isOwnDir(path) {
		return fmt.Errorf("%s is in the way, as it is not a folder of the agent's user; move it", path)
	}
	return os.Chmod(path, mode)
}

func isOwnDir(path string) bool {
	info, err := os.Lstat(path)
	if err != nil || !info.IsDir() {
		return false
	}
	stat, ok := info.Sys().(*syscall.Stat_t)
	return ok && int(stat.Uid) == os.Geteuid()
}

// removeTree also deletes folders that a pod has made read-only.
func removeTree(path string) error {
	if err := os.RemoveAll(path); !errors.Is(err, fs.ErrPermission) {
		return err
	}
	parent, err := os.OpenRoot(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer func() { _ = parent.Close() }()
	// RemoveAll reports whatever this could not mend.
	_ = fs.WalkDir(parent.FS(), filepath.Base(path), func(name string, entry fs.DirEntry, _ error) error {
		if entry != nil && entry.IsDir() {
			_ = parent.Chmod(name, 0o700)
		}
		return nil
	})
	return os.RemoveAll(path)
}

// activate hands the home to a release's user, and points the links at its installs.
func (h home) activate(r *release) error {
	if err := os.Lchown(string(h), -1, r.User.GID); err != nil {
		return err
	}
	// The pod's user owns this file, so may have put anything in its place.
	current := h.path("current_manifest.yaml")
	if err := removeTree(current); err != nil {
		return err
	}
	if err := atomicfile.WriteAs(current, []byte(r.Manifest.Text), r.User.UID, r.User.GID); err != nil {
		return err
	}
	for id, install := range r.Installs {
		link, target := h.path(id, "current"), filepath.Join("installs", install)
		old, err := os.Readlink(link)
		if old == target {
			continue
		}
		if err == nil {
			if err := os.Rename(link, h.path(id, "last")); err != nil {
				return err
			}
		}
		if err := os.Symlink(target, link); err != nil {
			return err
		}
	}
	return nil
}

// prune deletes the config files of other revisions, and all installs but the
// current and last of r's launchables.
func (h home) prune(r *release) error {
	files := h.configFiles(r.Manifest.Manifest)
	err := removeOthers(h.path("config"), func(entry fs.DirEntry) bool {
		return !entry.Type().IsRegular() || // A launchable may be named config.
			slices.ContainsFunc(files, func(f configFile) bool { return filepath.Base(f.path) == entry.Name() })
	})
	entries, readErr := os.ReadDir(string(h))
	for _, entry := range entries {
		id := entry.Name()
		if _, markErr := os.Lstat(h.path(id, installsMark)); markErr != nil || !isOwnDir(h.path(id)) {
			continue
		}
		if install, used := r.Installs[id]; used {
			err = errors.Join(err, h.pruneInstalls(id, install))
			continue
		}
		for _, name := range []string{"installs", "current", "last", installsMark} {
			err = errors.Join(err, removeTree(h.path(id, name)))
		}
		_ = os.Remove(h.path(id)) // It stays if anything else is in it.
	}
	return errors.Join(err, readErr)
}

// pruneInstalls keeps what a launchable's links point to, and one more install.
func (h home) pruneInstalls(launchable, keep string) error {
	// A link that is missing keeps nothing.
	current, _ := os.Readlink(h.path(launchable, "current"))
	last, _ := os.Readlink(h.path(launchable, "last"))
	kept := []string{keep, filepath.Base(current), filepath.Base(last)}
	return removeOthers(h.path(launchable, "installs"), func(entry fs.DirEntry) bool { return slices.Contains(kept, entry.Name()) })
}

func removeOthers(dir string, keep func(fs.DirEntry) bool) error {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if !keep(entry) {
			err = errors.Join(err, removeTree(filepath.Join(dir, entry.Name())))
		}
	}
	return err
}

// Package folder makes and deletes the agent's folders in places where a pod's
// user can also write.
package folder

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// MakeOwn makes a folder, or checks that the one there is the agent's own.
func MakeOwn(path string, mode fs.FileMode) error {
	if err := os.Mkdir(path, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	if !IsOwn(path) {
		return fmt.Errorf("%s is in the way, as it is not a folder of the agent's user; move it", path)
	}
	return os.Chmod(path, mode)
}

// IsOwn reports whether path is a folder of the agent's user, and not a link.
func IsOwn(path string) bool {
	info, err := os.Lstat(path)
	if err != nil || !info.IsDir() {
		return false
	}
	stat, ok := info.Sys().(*syscall.Stat_t)
	return ok && int(stat.Uid) == os.Geteuid()
}

// Remove deletes path and all below it, even folders that a pod has made read-only.
// It deletes nothing if there is a mount among them.
func Remove(path string) error {
	if err := CheckNoMounts(path); err != nil {
		return err
	}
	if err := os.RemoveAll(path); !errors.Is(err, fs.ErrPermission) {
		return err
	}
	parent, err := os.OpenRoot(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer func() { _ = parent.Close() }()
	return RemoveIn(parent, filepath.Base(path))
}

// RemoveIn is Remove for a path that may not lead out of root. It does not look for mounts.
func RemoveIn(root *os.Root, path string) error {
	if err := root.RemoveAll(path); !errors.Is(err, fs.ErrPermission) {
		return err
	}
	// RemoveAll reports whatever this could not mend.
	_ = fs.WalkDir(root.FS(), path, func(name string, entry fs.DirEntry, _ error) error {
		if entry != nil && entry.IsDir() {
			_ = root.Chmod(name, 0o700)
		}
		return nil
	})
	return root.RemoveAll(path)
}

// RemoveOthers deletes the entries of dir that keep does not want.
func RemoveOthers(dir string, keep func(fs.DirEntry) bool) error {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if !keep(entry) {
			err = errors.Join(err, Remove(filepath.Join(dir, entry.Name())))
		}
	}
	return err
}

// IgnoreAbsent returns err, unless it says that a file does not exist.
func IgnoreAbsent(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

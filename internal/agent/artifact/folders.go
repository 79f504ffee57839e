package artifact

import (
	"errors"
	"io/fs"
	"path/filepath"
	"syscall"
	"time"
)

type inode uint64

func inodeOf(info fs.FileInfo) inode { return inode(info.Sys().(*syscall.Stat_t).Ino) }

// folderTraits wait until all is unpacked, since a folder may be read-only.
type folderTraits struct {
	mode     fs.FileMode
	modified time.Time
}

// implyFolder makes the folders that lead to an entry, where the archive has not.
func (u *unpacker) implyFolder(path string) error {
	if _, err := u.root.Stat(path); !errors.Is(err, fs.ErrNotExist) || path == "." {
		return err
	}
	if err := u.implyFolder(filepath.Dir(path)); err != nil {
		return err
	}
	if err := u.charge(entryBytes); err != nil {
		return err
	}
	return u.folder(path, folderTraits{mode: folderMode})
}

// folder keeps a folder that is at path, and replaces anything else.
func (u *unpacker) folder(path string, traits folderTraits) error {
	info, err := u.root.Lstat(path)
	if err != nil || !info.IsDir() {
		if err := errors.Join(u.vacate(path), u.root.Mkdir(path, 0o700)); err != nil {
			return err
		}
		if info, err = u.root.Lstat(path); err != nil {
			return err
		}
	}
	u.folders[inodeOf(info)] = traits
	return nil
}

// finish gives a folder and all below it to their owner, and each folder its traits.
func (u *unpacker) finish(path string) error {
	dir, err := u.root.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = dir.Close() }()
	entries, err := dir.ReadDir(0)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		step := u.handOver
		if entry.IsDir() {
			step = u.finish
		}
		if err := step(filepath.Join(path, entry.Name())); err != nil {
			return err
		}
	}
	info, err := dir.Stat()
	if err != nil {
		return err
	}
	traits, listed := u.folders[inodeOf(info)]
	if !listed {
		traits.mode = folderMode
	}
	if path == "." {
		traits.mode |= 0o200 // Only root could move it into place otherwise.
	}
	return errors.Join(dir.Chmod(traits.mode&keptModes|0o500), u.root.Chtimes(path, traits.modified, traits.modified), u.handOver(path), dir.Sync())
}

func (u *unpacker) handOver(path string) error {
	if owner := u.src.Owner; owner != nil {
		return u.root.Lchown(path, int(owner.Uid), int(owner.Gid))
	}
	return nil
}

package artifact

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/dsfarm/dsfarm/internal/agent/pods/folder"
	"github.com/dsfarm/dsfarm/internal/base/cause"
)

const (
	// entryBytes is what each entry, and each folder that is only implied, counts for
	// beyond its content, so that the size limit also bounds their number.
	entryBytes   = 4096
	maxDepth     = 128
	maxPathBytes = 4096
	// folderMode is for a folder that the archive gives no mode.
	folderMode fs.FileMode = 0o755
	// keptModes is what tar leaves of a mode for an ordinary user.
	keptModes fs.FileMode = 0o755
)

// unpack writes a download of any format into dir, and nowhere else. Links may point
// anywhere, but nothing is written through one that leaves dir.
func unpack(ctx context.Context, src Source, download *io.SectionReader, dir string) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	u := unpacker{ctx: ctx, src: src, root: root, folders: map[inode]folderTraits{}}
	err = readEntries(ctx, src, download, func(e entry) error {
		if err := u.add(e); err != nil {
			return cannotUnpack(e.name, err)
		}
		return nil
	})
	switch {
	case err != nil:
		return err
	case src.Strip > 0 && !u.hasFiles:
		return fmt.Errorf("no file is left after strip_components: %d; lower it", src.Strip)
	}
	return cause.Of(u.finish("."))
}

func cannotUnpack(name string, err error) error {
	return fmt.Errorf("cannot unpack %.100q: %w", name, cause.Of(err))
}

type unpacker struct {
	ctx      context.Context
	src      Source
	root     *os.Root
	used     int64
	hasFiles bool
	// folders holds what finish gives each folder. A path would not do as the key,
	// since a later entry can change where it leads.
	folders map[inode]folderTraits
}

// localPath returns where an archive's name goes, or nothing if all of it is stripped.
// As in tar, a leading slash is dropped, and a leading dot counts as a component.
func localPath(name string, strip int) (string, error) {
	if len(name) > maxPathBytes {
		return "", fmt.Errorf("its path is over the limit of %d bytes", maxPathBytes)
	}
	parts := strings.FieldsFunc(name, func(r rune) bool { return r == '/' })
	if len(parts) <= strip {
		return "", nil
	}
	switch path := filepath.Join(parts[strip:]...); {
	case !filepath.IsLocal(path):
		return "", errors.New("its path leaves the artifact's folder")
	case strings.Count(path, "/") >= maxDepth:
		return "", fmt.Errorf("it is more than %d folders deep", maxDepth)
	default:
		return path, nil
	}
}

func (u *unpacker) charge(n int64) error {
	if n > u.src.MaxBytes-u.used {
		return tooLarge(u.src.MaxBytes)
	}
	u.used += n
	return u.ctx.Err()
}

func (u *unpacker) add(e entry) error {
	if err := u.charge(entryBytes); err != nil || e.kind == kindIgnored {
		return err
	}
	path, err := localPath(e.name, u.src.Strip)
	if err != nil || path == "" {
		return err
	}
	if err := u.implyFolder(filepath.Dir(path)); err != nil {
		return err
	}
	if e.kind == kindFolder {
		return u.folder(path, folderTraits{e.mode, e.modified})
	}
	u.hasFiles = true
	if e.kind == kindHardLink {
		return u.hardLink(path, e.target)
	}
	if err := u.vacate(path); err != nil {
		return err
	}
	switch e.kind {
	case kindSymlink:
		return u.root.Symlink(e.target, path)
	case kindPipe:
		return u.pipe(path, e.mode)
	default:
		return u.file(path, e)
	}
}

// vacate lets a later entry replace an earlier one, as in tar.
func (u *unpacker) vacate(path string) error {
	return folder.IgnoreAbsent(u.root.Remove(path))
}

func (u *unpacker) file(path string, e entry) error {
	if err := u.charge(e.size); err != nil {
		return err
	}
	f, err := u.root.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(f, &meter{ctx: u.ctx, from: e.content, limit: e.size})
	// An install is never fetched again, so it must be whole after a power cut.
	if err := errors.Join(err, f.Chmod(e.mode&keptModes|0o400), f.Sync(), f.Close()); err != nil {
		return err
	}
	return u.root.Chtimes(path, e.modified, e.modified)
}

func (u *unpacker) hardLink(path, name string) error {
	target, err := localPath(name, u.src.Strip)
	if err != nil {
		return err
	}
	original, err := u.root.Lstat(target)
	if err != nil {
		return fmt.Errorf("it is a hard link to %.100q, which has not been unpacked", name)
	}
	// tar writes a file that it is given twice as a link to itself.
	if present, err := u.root.Lstat(path); err == nil && os.SameFile(original, present) {
		return nil
	}
	if err := u.vacate(path); err != nil {
		return err
	}
	return u.root.Link(target, path)
}

// pipe makes a named pipe at the top, where no link can lead it astray, and then moves it.
func (u *unpacker) pipe(path string, mode fs.FileMode) error {
	name := rand.Text()
	if err := syscall.Mkfifo(filepath.Join(u.root.Name(), name), 0o600); err != nil {
		return err
	}
	return errors.Join(u.root.Chmod(name, mode&keptModes), u.root.Rename(name, path))
}

package artifact

import (
	"archive/tar"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

const (
	// entryBytes is what each file, link or folder counts for beyond its content,
	// so that the size limit also bounds inodes.
	entryBytes = 4096
	maxDepth   = 128
)

// Unpack writes a .tar.gz into dir, and nowhere else. Links may point anywhere,
// but nothing is written through one that leaves dir. Owners, set-id bits and
// write permission for others are dropped.
func Unpack(ctx context.Context, archive io.Reader, dir string, maxBytes int64) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	unzipped, err := gzip.NewReader(archive)
	if err != nil {
		return fmt.Errorf("it is not a .tar.gz: %w", err)
	}
	stream := &meter{ctx: ctx, from: unzipped, limit: maxBytes}
	u := unpacker{root: root, limit: maxBytes}
	for entries := tar.NewReader(stream); ; {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			// gzip's own checksum comes after the last entry.
			_, err = io.Copy(io.Discard, stream)
			if err == nil {
				return nil
			}
		}
		if err != nil {
			return fmt.Errorf("cannot read the archive: %w", err)
		}
		if err := u.entry(header, entries); err != nil {
			return fmt.Errorf("cannot unpack %.100q: %w", header.Name, cause(err))
		}
	}
}

type unpacker struct {
	root        *os.Root
	used, limit int64
}

func (u *unpacker) charge(n int64) error {
	if n > u.limit-u.used {
		return tooLarge(u.limit)
	}
	u.used += n
	return nil
}

func (u *unpacker) entry(h *tar.Header, content io.Reader) error {
	name := filepath.Clean(h.Name)
	switch {
	case h.Typeflag == tar.TypeXGlobalHeader:
		return nil
	case !filepath.IsLocal(name):
		return errors.New("its path leaves the artifact's folder")
	case strings.Count(name, "/") >= maxDepth:
		return fmt.Errorf("it is more than %d folders deep", maxDepth)
	case h.Typeflag == tar.TypeDir:
		return u.mkdirAll(name)
	}
	if err := u.mkdirAll(filepath.Dir(name)); err != nil {
		return err
	}
	if err := u.charge(entryBytes); err != nil {
		return err
	}
	// As in tar, a later entry replaces an earlier one.
	if err := u.root.Remove(name); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	switch h.Typeflag {
	case tar.TypeReg, tar.TypeGNUSparse:
		return u.file(name, h, content)
	case tar.TypeSymlink:
		return u.root.Symlink(h.Linkname, name)
	case tar.TypeLink:
		return u.root.Link(h.Linkname, name)
	}
	return errors.New("it is not a file, a folder or a link")
}

func (u *unpacker) mkdirAll(name string) error {
	if _, err := u.root.Stat(name); name == "." || !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := u.mkdirAll(filepath.Dir(name)); err != nil {
		return err
	}
	if err := u.charge(entryBytes); err != nil {
		return err
	}
	return u.root.Mkdir(name, 0o755)
}

func (u *unpacker) file(name string, h *tar.Header, content io.Reader) error {
	// The header's size includes the holes of a sparse file.
	if err := u.charge(h.Size); err != nil {
		return err
	}
	f, err := u.root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, fs.FileMode(h.Mode&0o755|0o400))
	if err != nil {
		return err
	}
	_, err = io.Copy(f, content)
	// An install is never fetched again, so it must be whole after a power cut.
	if err := errors.Join(err, f.Sync(), f.Close()); err != nil {
		return err
	}
	return u.root.Chtimes(name, h.ModTime, h.ModTime)
}

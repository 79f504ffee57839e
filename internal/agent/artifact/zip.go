package artifact

import (
	"archive/zip"
	"compress/bzip2"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"strings"
)

// maxIndexBytes limits a zip's list of entries, which is held in memory.
const maxIndexBytes = 32 << 20

// These are from PKWARE's APPNOTE.TXT.
const (
	zipBzip2     = 12
	zipEncrypted = 1
	zipMadeByDOS = 0
)

var errIndex = fmt.Errorf("its list of entries is over the limit of %d MiB; pack fewer files, or use tar", maxIndexBytes>>20)

// rationed fails once more than left bytes have been read.
type rationed struct {
	io.ReaderAt
	left int64
}

func (r *rationed) ReadAt(p []byte, offset int64) (int, error) {
	if r.left -= int64(len(p)); r.left < 0 {
		return 0, errIndex
	}
	return r.ReaderAt.ReadAt(p, offset)
}

func readZip(download *io.SectionReader, add func(entry) error) error {
	from := &rationed{download, maxIndexBytes}
	archive, err := zip.NewReader(from, download.Size())
	if err != nil {
		return unreadable(err)
	}
	from.left = math.MaxInt64
	archive.RegisterDecompressor(zipBzip2, func(r io.Reader) io.ReadCloser { return io.NopCloser(bzip2.NewReader(r)) })
	for _, f := range archive.File {
		if err := readZipped(f, add); err != nil {
			return err
		}
	}
	return nil
}

func readZipped(f *zip.File, add func(entry) error) error {
	if f.Flags&zipEncrypted != 0 {
		return cannotUnpack(f.Name, errors.New("it is encrypted; pack it with no password"))
	}
	content, err := f.Open()
	if err != nil {
		return cannotUnpack(f.Name, err)
	}
	defer content.Close()
	e := entry{name: f.Name, mode: f.Mode().Perm(), modified: f.Modified, size: int64(min(f.UncompressedSize64, math.MaxInt64)), content: content}
	if f.CreatorVersion>>8 == zipMadeByDOS {
		e.name = strings.ReplaceAll(e.name, `\`, "/")
	}
	switch {
	case f.Mode().IsDir() || strings.HasSuffix(e.name, "/"):
		e.kind = kindFolder
		// A folder that cannot be entered was packed where there are no such modes.
		if e.mode&0o111 == 0 {
			e.mode = folderMode
		}
	case f.Mode()&fs.ModeSymlink != 0:
		target, err := io.ReadAll(io.LimitReader(content, maxPathBytes+1))
		if err != nil {
			return cannotUnpack(f.Name, err)
		}
		e.kind, e.target = kindSymlink, string(target)
	case e.mode == 0:
		e.mode = 0o644
	}
	return add(e)
}

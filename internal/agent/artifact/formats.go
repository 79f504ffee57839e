package artifact

import (
	"bufio"
	"bytes"
	"compress/bzip2"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"
	"time"

	"github.com/klauspost/compress/zstd"
)

// maxWindowBytes limits what an xz or zstd decoder keeps in memory. Every
// compression level of both fits.
const maxWindowBytes = 128 << 20

var errWindow = fmt.Errorf("it needs more than %d MiB of memory to decompress; compress it with a smaller dictionary or window", maxWindowBytes>>20)

type kind int

const (
	kindFile kind = iota
	kindFolder
	kindSymlink
	kindHardLink
	kindPipe
	// kindIgnored is a device, or a note about the archive.
	kindIgnored
)

// entry is one member of an archive of any format, as the archive has it.
type entry struct {
	kind     kind
	name     string
	mode     fs.FileMode
	modified time.Time
	// target is a link's.
	target string
	// size and content are a file's. The content is no longer than size.
	size    int64
	content io.Reader
}

// readEntries tells a download's format from its content, and passes on each entry.
func readEntries(ctx context.Context, src Source, download *io.SectionReader, add func(entry) error) error {
	if src.Program != "" {
		return add(entry{name: src.Program, mode: 0o755, size: download.Size(), content: download})
	}
	head := make([]byte, 512)
	n, _ := download.ReadAt(head, 0) // A short file has a short head.
	starts := func(magic string) bool { return bytes.HasPrefix(head[:n], []byte(magic)) }

	// The zeros give every stream the same end as one that bsdtar has padded.
	padded := bufio.NewReader(io.MultiReader(download, strings.NewReader(strings.Repeat("\x00", 16))))
	var stream io.Reader = download
	var err error
	switch {
	case string(head[257:262]) == "ustar" && isTarHeader(head):
	case starts("PK\x03\x04"), starts("PK\x05\x06"):
		return readZip(download, add)
	case starts("\x1f\x8b"):
		stream, err = gzip.NewReader(padded)
		stream = untilPadding{stream, gzip.ErrHeader}
	case starts("BZh"):
		stream = untilPadding{bzip2.NewReader(padded), bzip2.StructuralError("bad magic value in continuation file")}
	case starts("\xfd7zXZ\x00"):
		stream, err = newXZReader(ctx, download)
	case starts("\x28\xb5\x2f\xfd"), starts("\x50\x2a\x4d\x18"):
		decoder, err := zstd.NewReader(padded, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(maxWindowBytes))
		if err != nil {
			return err
		}
		defer decoder.Close()
		stream = untilPadding{decoder, zstd.ErrMagicMismatch}
	}
	if err != nil {
		return unreadable(err)
	}
	return readTar(&meter{ctx: ctx, from: stream, limit: src.MaxBytes}, add)
}

// untilPadding ends where a decoder, having verified one stream, finds no next one.
type untilPadding struct {
	decoder  io.Reader
	noStream error
}

func (u untilPadding) Read(p []byte) (int, error) {
	n, err := u.decoder.Read(p)
	if errors.Is(err, u.noStream) {
		err = io.EOF
	}
	return n, err
}

func unreadable(err error) error {
	if errors.Is(err, zstd.ErrWindowSizeExceeded) || errors.Is(err, zstd.ErrDecoderSizeExceeded) {
		err = errWindow
	}
	return fmt.Errorf("cannot read the archive: %w", err)
}

package image

import (
	"archive/tar"
	"bufio"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/klauspost/compress/zstd"
	"github.com/moby/go-archive"

	"github.com/dsfarm/dsfarm/internal/base/cause"
	"github.com/dsfarm/dsfarm/internal/base/words"
)

const (
	// entryBytes is what each entry, and each folder that is only implied, counts for
	// beyond its content, so that the size limit also bounds their number.
	entryBytes = 4096
	maxDepth   = 128
	// maxWindowBytes limits what the zstd decoder keeps in memory. Every level fits.
	maxWindowBytes = 128 << 20
	setIDBits      = 0o6000
)

// budget counts bytes against the size limit.
type budget struct{ used, limit int64 }

func (b *budget) charge(n int64) error {
	if n > b.limit-b.used {
		return fmt.Errorf("the image is over the size limit of %s; shrink it, or raise the agent's --max-artifact-size", words.Bytes(b.limit))
	}
	b.used += n
	return nil
}

// meter is a reader that fails past its limit, and when ctx ends.
type meter struct {
	ctx  context.Context
	from io.Reader
	budget
}

func (m *meter) Read(p []byte) (int, error) {
	n, err := m.from.Read(p)
	if err := errors.Join(m.ctx.Err(), m.charge(int64(n))); err != nil {
		return 0, err
	}
	return n, err
}

// unpacker applies an image's layers to a folder, in order.
type unpacker struct {
	root   string
	asRoot bool
	files  budget
	// last is the name of the latest entry that was admitted.
	last string
}

func (u *unpacker) unpack(ctx context.Context, layerPath string) error {
	f, err := os.Open(layerPath)
	if err != nil {
		return err
	}
	defer func() { _ = f.Close() }()
	stream, err := decompress(f)
	if err != nil {
		return fmt.Errorf("cannot read it: %w", err)
	}
	defer stream.Close()

	// The library has no hook for each entry, so it is given a second archive.
	admitted, pipe := io.Pipe()
	filtered := make(chan error)
	go func() {
		err := u.filter(tar.NewReader(&meter{ctx, stream, budget{limit: u.files.limit}}), tar.NewWriter(pipe))
		pipe.CloseWithError(err)
		filtered <- err
	}()
	// ApplyUncompressedLayer would clear the umask of the whole process.
	_, err = archive.UnpackLayer(u.root, admitted, &archive.TarOptions{NoLchown: !u.asRoot})
	_ = admitted.Close() // It cannot fail.
	if filterErr := <-filtered; filterErr != nil && !errors.Is(filterErr, io.ErrClosedPipe) {
		return filterErr
	}
	if err != nil {
		return fmt.Errorf("cannot unpack %.100q: %w", u.last, cause.Of(err))
	}
	return nil
}

func decompress(layer io.Reader) (io.ReadCloser, error) {
	buffered := bufio.NewReader(layer)
	head, _ := buffered.Peek(4) // A short layer has a short head.
	switch {
	case bytes.HasPrefix(head, []byte("\x1f\x8b")):
		return gzip.NewReader(buffered)
	case string(head) == "\x28\xb5\x2f\xfd", string(head) == "\x50\x2a\x4d\x18":
		decoder, err := zstd.NewReader(buffered, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(maxWindowBytes))
		if err != nil {
			return nil, err
		}
		return decoder.IOReadCloser(), nil
	default:
		return io.NopCloser(buffered), nil
	}
}

// filter copies the entries that an image may have, within the limits.
func (u *unpacker) filter(from *tar.Reader, to *tar.Writer) error {
	u.last = ""
	for {
		original, err := from.Next()
		if errors.Is(err, io.EOF) {
			return to.Close()
		}
		if err != nil {
			return fmt.Errorf("cannot read it as a tar archive: %w", err)
		}
		header, ok := tame(original, u.asRoot)
		if !ok {
			continue
		}
		if err := u.admit(header); err != nil {
			return err
		}
		// This returns once the library has finished with the entry before.
		if err := to.WriteHeader(header); err != nil {
			return err
		}
		u.last = header.Name
		if _, err := io.Copy(to, from); err != nil {
			return fmt.Errorf("cannot unpack %.100q: %w", header.Name, err)
		}
	}
}

func (u *unpacker) admit(header *tar.Header) error {
	parts := strings.Split(header.Name, "/")
	switch {
	case !filepath.IsLocal(header.Name):
		return fmt.Errorf("cannot unpack %.100q: its path leaves the image's folder", header.Name)
	case header.Typeflag == tar.TypeLink && !filepath.IsLocal(relative(header.Linkname)):
		return fmt.Errorf("cannot unpack %.100q: it is a hard link that leaves the image's folder", header.Name)
	case len(parts) > maxDepth:
		return fmt.Errorf("cannot unpack %.100q: it is more than %d folders deep", header.Name, maxDepth)
	}
	// The folders that it shares with the entry before have been paid for.
	for shared := range strings.SplitSeq(u.last, "/") {
		if len(parts) == 1 || parts[0] != shared {
			break
		}
		parts = parts[1:]
	}
	if err := u.files.charge(int64(len(parts)) * entryBytes); err != nil {
		return err
	}
	return u.files.charge(header.Size)
}

func relative(name string) string { return path.Clean(strings.TrimLeft(name, "/")) }

// tame returns an entry without what could give a privilege, or false for one to leave out.
func tame(h *tar.Header, asRoot bool) (*tar.Header, bool) {
	tamed := &tar.Header{
		Typeflag: h.Typeflag, Name: relative(h.Name), Linkname: h.Linkname,
		Mode: h.Mode & 0o7777 &^ setIDBits, Uid: h.Uid, Gid: h.Gid, ModTime: h.ModTime,
	}
	var needed int64 = 0o600
	switch h.Typeflag {
	case tar.TypeChar, tar.TypeBlock, tar.TypeXGlobalHeader:
		return nil, false
	case tar.TypeDir:
		tamed.Mode, needed = h.Mode&0o7777, 0o700
	case tar.TypeReg, tar.TypeGNUSparse, tar.TypeCont:
		tamed.Typeflag, tamed.Size = tar.TypeReg, h.Size
	}
	if !asRoot {
		tamed.Mode |= needed
	}
	return tamed, true
}

package artifact

import (
	"archive/tar"
	"bufio"
	"bytes"
	"errors"
	"io"
	"io/fs"
)

const tarBlockBytes = 512

// GNU tar's types that package tar has no name for.
const (
	typeDumpDir     = 'D'
	typeVolumeLabel = 'V'
)

var errNoArchive = errors.New("it is not a zip, nor a tar that is plain or compressed with gzip, bzip2, xz or zstd; " +
	"check the address, or list a bare program under artifacts with format: file")

var tarKinds = map[byte]kind{
	tar.TypeReg: kindFile, tar.TypeCont: kindFile, tar.TypeGNUSparse: kindFile,
	tar.TypeDir: kindFolder, typeDumpDir: kindFolder,
	tar.TypeSymlink: kindSymlink, tar.TypeLink: kindHardLink, tar.TypeFifo: kindPipe,
	tar.TypeChar: kindIgnored, tar.TypeBlock: kindIgnored, tar.TypeXGlobalHeader: kindIgnored, typeVolumeLabel: kindIgnored,
}

func isTarHeader(block []byte) bool {
	_, err := tar.NewReader(bytes.NewReader(block)).Next()
	return len(block) == tarBlockBytes && !errors.Is(err, tar.ErrHeader)
}

func readTar(from io.Reader, add func(entry) error) error {
	stream := bufio.NewReader(from)
	if first, err := stream.Peek(tarBlockBytes); err != nil && !errors.Is(err, io.EOF) {
		return unreadable(err)
	} else if !isTarHeader(first) {
		return errNoArchive
	}
	for entries := tar.NewReader(stream); ; {
		h, err := entries.Next()
		if errors.Is(err, io.EOF) {
			// The compression's own checksum comes after the last entry.
			if _, err = io.Copy(io.Discard, stream); err == nil {
				return nil
			}
		}
		if err != nil {
			return unreadable(err)
		}
		kind, known := tarKinds[h.Typeflag]
		if !known {
			return cannotUnpack(h.Name, errors.New("it is not a file, a folder or a link"))
		}
		// The size includes the holes of a sparse file.
		err = add(entry{kind: kind, name: h.Name, mode: fs.FileMode(h.Mode).Perm(), modified: h.ModTime, target: h.Linkname, size: h.Size, content: entries})
		if err != nil {
			return err
		}
	}
}

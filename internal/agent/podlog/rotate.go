package podlog

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// maxOverrun bounds how far a file grows past its limit so that a line can end in it.
const maxOverrun = 1 << 20

// fill describes the current file of a stream.
type fill struct {
	size, limit int64
	// midLine says that its last line has not ended.
	midLine bool
}

// takes returns how much of the next output belongs in the file. It is zero if the
// file must be rotated first, which an empty one never must.
func (f fill) takes(next []byte) int64 {
	within := func(limit int64) []byte { return next[:max(0, min(int64(len(next)), limit-f.size))] }
	if end := bytes.LastIndexByte(within(f.limit), '\n'); end >= 0 {
		return int64(end) + 1
	}
	if f.size > 0 && !f.midLine {
		return 0
	}
	rest := within(f.limit + min(f.limit, maxOverrun))
	if end := bytes.IndexByte(rest, '\n'); end >= 0 {
		return int64(end) + 1
	}
	return int64(len(rest))
}

// logFile is the current file of a stream, open at its end.
type logFile struct {
	*os.File
	size int64
}

// open is called for each write, which lets an operator delete or truncate the
// file, or delete its folders.
func (s *source) open() (*logFile, error) {
	// splice refuses O_APPEND.
	f, err := os.OpenFile(s.path, os.O_RDWR|os.O_CREATE, 0o640)
	// A process that escaped from a removed pod must not bring that pod's folder back.
	if errors.Is(err, fs.ErrNotExist) && s.isListed() && os.MkdirAll(filepath.Dir(s.path), folderMode) == nil {
		f, err = os.OpenFile(s.path, os.O_RDWR|os.O_CREATE, 0o640)
	}
	if err != nil {
		return nil, err
	}
	size, err := f.Seek(0, io.SeekEnd)
	if err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return &logFile{f, size}, nil
}

func (f *logFile) fill(limit int64) fill {
	last := []byte{'\n'}
	_, _ = f.ReadAt(last, f.size-1) // An empty file is in no line.
	return fill{size: f.size, limit: limit, midLine: last[0] != '\n'}
}

func rotate(path string) error {
	for i := keptFiles; i > 1; i-- {
		_ = os.Rename(fmt.Sprintf("%s.%d", path, i-1), fmt.Sprintf("%s.%d", path, i)) // There may be none yet.
	}
	return os.Rename(path, path+".1")
}

// Package podlog carries pods' output to size-rotated files, whether or not an
// agent runs.
//
// Each process writes to a named pipe, which it holds open for reading too, so
// it never gets SIGPIPE. One copier process for each root empties the pipes.
package podlog

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/dsfarm/dsfarm/internal/agent/filename"
	"github.com/dsfarm/dsfarm/pkg/types"
)

const (
	// separator is in no pod's id.
	separator = "@"
	suffix    = ".log"
	// folderMode is that of a pod's folder of logs.
	folderMode = 0o750
	// keptFiles is the number of rotated files beside each current one.
	keptFiles = 2
	// maxPodBytes leaves room for a stream's name in a pipe's. No longer id could
	// run before names were shortened, so no running pod's pipe changes its name.
	maxPodBytes = 224
	// flushWait bounds the wait for a copier that is slow or being replaced.
	flushWait = 2 * time.Second
)

// Dir is an agent's root.
type Dir string

func (d Dir) pipes() string              { return filepath.Join(string(d), "pipes") }
func (d Dir) bell() string               { return filepath.Join(d.pipes(), "bell") }
func (d Dir) limit() string              { return filepath.Join(d.pipes(), "limit") }
func (d Dir) copier() string             { return filepath.Join(d.pipes(), "copier.json") }
func (d Dir) pod(pod types.PodID) string { return filepath.Join(string(d), "logs", podName(pod)) }

func (d Dir) file(pod types.PodID, name string) string {
	return filepath.Join(d.pod(pod), streamName(pod, name)+suffix)
}

// podName and streamName are the names in files. Each leaves its own result as
// it is, so the copier can name a log after its pipe.
func podName(pod types.PodID) string { return filename.Shorten(string(pod), maxPodBytes) }

func streamName(pod types.PodID, name string) string {
	return filename.Shorten(name, filename.Max-max(len(podName(pod)+separator), len(suffix+".1")))
}

// Pipe returns the path of the pipe of one of a pod's streams.
func (d Dir) Pipe(pod types.PodID, name string) string {
	return filepath.Join(d.pipes(), podName(pod)+separator+streamName(pod, name))
}

// PodOf returns the pod whose pipe is at path, unless its id is shortened there.
func (d Dir) PodOf(path string) (types.PodID, bool) {
	pod, _, isStream := strings.Cut(filepath.Base(path), separator)
	return types.PodID(pod), isStream && filepath.Dir(path) == d.pipes() && types.CheckName(pod) == nil
}

// File is the current file of one stream. Older output is in Path.1 and Path.2.
type File struct {
	Name string
	Path string
}

// Files lists a pod's streams by name.
func (d Dir) Files(pod types.PodID) ([]File, error) {
	entries, err := os.ReadDir(d.pod(pod))
	var files []File
	for _, entry := range entries {
		if name, ok := strings.CutSuffix(entry.Name(), suffix); ok {
			files = append(files, File{Name: name, Path: d.file(pod, name)})
		}
	}
	return files, err
}

// AllFiles returns the paths of a pod's files of output, rotated ones included.
func (d Dir) AllFiles(pod types.PodID) (paths []string, err error) {
	entries, err := os.ReadDir(d.pod(pod))
	for _, entry := range entries {
		if entry.Type().IsRegular() {
			paths = append(paths, filepath.Join(d.pod(pod), entry.Name()))
		}
	}
	return paths, err
}

// RemoveFiles deletes the output of a pod that has no pipes.
func (d Dir) RemoveFiles(pod types.PodID) error { return os.RemoveAll(d.pod(pod)) }

// RemovePipes deletes the pipes of a pod whose streams are all closed.
func (d Dir) RemovePipes(pod types.PodID) error {
	entries, err := os.ReadDir(d.pipes())
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), podName(pod)+separator) {
			err = errors.Join(err, os.Remove(filepath.Join(d.pipes(), entry.Name())))
		}
	}
	return err
}

// Stream is the output of one process and of those that replace it.
type Stream struct {
	// Pipe is what the process writes to.
	Pipe *os.File

	keeper *Keeper
	path   string
	// mark is the log file as it was at the last Mark.
	mark fs.FileInfo
}

// Mark makes Tail leave out what has been written so far.
func (s *Stream) Mark() {
	s.flush()
	s.mark, _ = os.Stat(s.path) // With no file there is nothing to leave out.
}

// Tail returns up to n bytes from the end of the output.
func (s *Stream) Tail(n int64) string {
	s.flush()
	tail, reachedMark := s.tailOf(s.path, n)
	if rest := n - int64(len(tail)); !reachedMark && rest > 0 {
		older, _ := s.tailOf(s.path+".1", rest)
		tail = older + tail
	}
	return tail
}

func (s *Stream) tailOf(path string, n int64) (tail string, reachedMark bool) {
	f, err := os.Open(path)
	if err != nil {
		return "", false
	}
	defer func() { _ = f.Close() }()
	info, err := f.Stat()
	if err != nil {
		return "", false
	}
	from := max(0, info.Size()-n)
	reachedMark = s.mark != nil && os.SameFile(info, s.mark) && s.mark.Size() <= info.Size()
	if reachedMark {
		from = max(from, s.mark.Size())
	}
	text, _ := io.ReadAll(io.NewSectionReader(f, from, n)) // Part of a tail will do.
	return string(text), reachedMark
}

func (s *Stream) flush() {
	for end := time.Now().Add(flushWait); pending(int(s.Pipe.Fd())) > 0 && time.Now().Before(end); {
		time.Sleep(5 * time.Millisecond)
	}
}

// Close lets go of the stream. Processes that hold it go on writing to it.
func (s *Stream) Close() {
	s.flush()
	_ = s.Pipe.Close() // Nothing was written through this descriptor.
	s.keeper.streams.Add(-1)
}

// openPipe makes the pipe if need be. It avoids os.OpenFile, which would make
// the pod's output non-blocking.
func openPipe(path string, flags int) (int, error) {
	err := syscall.Mkfifo(path, 0o600)
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return 0, &fs.PathError{Op: "mkfifo", Path: path, Err: err}
	}
	fd, err := syscall.Open(path, syscall.O_RDWR|syscall.O_CLOEXEC|flags, 0)
	if err != nil {
		return 0, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	return fd, nil
}

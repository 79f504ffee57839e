package podlog

import (
	"errors"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/dsfarm/dsfarm/pkg/types"
)

const (
	copierName = "dsfarm-logs"
	scanEvery  = 5 * time.Second
)

// The copier is entered here and not from main, so that every program that can
// run a Keeper, a test included, can also be its copier.
func init() {
	if len(os.Args) == 2 && os.Args[0] == copierName {
		_ = os.WriteFile("/proc/self/comm", []byte(copierName), 0) // Only for ps.
		if copyAll(Dir(os.Args[1])) != nil {
			os.Exit(1)
		}
		os.Exit(0)
	}
}

type copier struct {
	dir       Dir
	fileBytes int64
	// sources is keyed by inode, since a process that escaped from a removed pod
	// may hold an old pipe of the same name as a new one.
	sources map[uint64]*source
	buffer  []byte
}

type source struct {
	fd    int
	inode uint64
	// pipe is where the source was found, and path is its file.
	pipe, path string
}

// isListed reports whether the source's pipe is still where it was found.
func (s *source) isListed() bool {
	var stat syscall.Stat_t
	return syscall.Stat(s.pipe, &stat) == nil && stat.Ino == s.inode
}

// copyAll returns when no pipe has a writer.
func copyAll(dir Dir) error {
	bell, err := openPipe(dir.bell(), syscall.O_NONBLOCK)
	if err != nil {
		return err
	}
	c := copier{dir: dir, sources: map[uint64]*source{}, buffer: make([]byte, 64<<10)}
	var polled []unix.PollFd
	var inodes []uint64
	for c.scan(); len(c.sources) > 0; {
		polled, inodes = append(polled[:0], unix.PollFd{Fd: int32(bell), Events: unix.POLLIN}), inodes[:0]
		for inode, s := range c.sources {
			polled, inodes = append(polled, unix.PollFd{Fd: int32(s.fd), Events: unix.POLLIN}), append(inodes, inode)
		}
		ready, err := unix.Poll(polled, int(scanEvery.Milliseconds()))
		if err != nil && !errors.Is(err, unix.EINTR) {
			return err
		}
		for i, inode := range inodes {
			if polled[i+1].Revents != 0 {
				c.drain(inode)
			}
		}
		if ready == 0 || polled[0].Revents != 0 {
			_, _ = syscall.Read(bell, c.buffer) // Empty unless it rang.
			c.scan()
		}
	}
	return nil
}

func (d Dir) fileBytes() int64 {
	text, _ := os.ReadFile(d.limit()) // Fails to parse.
	if n, err := strconv.ParseInt(string(text), 10, 64); err == nil && n > 0 {
		return n
	}
	return math.MaxInt32
}

func (c *copier) scan() {
	c.fileBytes = c.dir.fileBytes()
	entries, _ := os.ReadDir(c.dir.pipes()) // A deleted root has no new pipes.
	for _, entry := range entries {
		pod, stream, ok := strings.Cut(entry.Name(), separator)
		path := filepath.Join(c.dir.pipes(), entry.Name())
		var stat syscall.Stat_t
		if !ok || syscall.Stat(path, &stat) != nil || c.sources[stat.Ino] != nil {
			continue
		}
		if fd, err := syscall.Open(path, syscall.O_RDONLY|syscall.O_NONBLOCK, 0); err == nil {
			c.sources[stat.Ino] = &source{fd: fd, inode: stat.Ino, pipe: path, path: c.dir.file(types.PodID(pod), stream)}
			c.drain(stat.Ino)
		}
	}
}

// drain moves what one pipe holds to its file. If the pipe is empty and has no
// writer, drain drops it.
func (c *copier) drain(inode uint64) {
	s := c.sources[inode]
	var n int
	f, want, err := c.makeRoom(s, int64(max(1, pending(s.fd))))
	if err == nil {
		defer func() { _ = f.Close() }()
		n, err = splice(s.fd, int(f.Fd()), int(want))
	}
	if err != nil && !errors.Is(err, syscall.EAGAIN) {
		// The file system cannot splice, or is full. Output that cannot be written
		// is dropped, since a full pipe would stop the pod.
		n, err = syscall.Read(s.fd, c.buffer[:min(int(want), len(c.buffer))])
		if n > 0 && f != nil {
			_, _ = f.Write(c.buffer[:n])
		}
	}
	if n == 0 && err == nil {
		_ = syscall.Close(s.fd) // Only read from.
		delete(c.sources, inode)
	}
}

// makeRoom opens the file for a source's next output, and says how much of want it takes.
func (c *copier) makeRoom(s *source, want int64) (*logFile, int64, error) {
	f, err := s.open()
	if err != nil || f.size+want <= c.fileBytes {
		return f, want, err
	}
	next := c.buffer[:peek(s.fd, c.buffer)]
	if len(next) == 0 {
		return f, want, nil
	}
	if n := f.fill(c.fileBytes).takes(next); n > 0 {
		return f, n, nil
	}
	if err := errors.Join(f.Close(), rotate(s.path)); err != nil {
		return nil, want, err
	}
	f, err = s.open()
	return f, fill{limit: c.fileBytes}.takes(next), err
}

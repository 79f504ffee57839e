package pods

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/dsfarm/dsfarm/internal/agent/filename"
	"github.com/dsfarm/dsfarm/internal/agent/podlog"
	"github.com/dsfarm/dsfarm/internal/agent/pods/folder"
	"github.com/dsfarm/dsfarm/internal/base/atomicfile"
	"github.com/dsfarm/dsfarm/internal/store/cluster"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// format is the version of everything that is stored in a root.
const format = 1

const stateSuffix = ".json"

// lockWait outlasts the instant between fork and exec in which the child of a
// killed agent still shares its lock.
const lockWait = 300 * time.Millisecond

// ErrRootBusy marks a root whose agent is running.
var ErrRootBusy = errors.New("another agent is using this root")

// rootDir is the absolute path of a root, with no link in it.
type rootDir string

func (root rootDir) path(names ...string) string {
	return filepath.Join(string(root), filepath.Join(names...))
}
func (root rootDir) home(id types.PodID) string { return root.path("pods", string(id)) }
func (root rootDir) stateFile(id types.PodID) string {
	return root.path("state", filename.Fit(string(id), stateSuffix))
}
func (root rootDir) logs() podlog.Dir { return podlog.Dir(root) }

func findRoot(path string) (rootDir, error) {
	if path == "" {
		return "", errors.New("no root is given; name the folder for the agent's state")
	}
	path, err := filepath.Abs(path)
	if err == nil {
		path, err = filepath.EvalSymlinks(path)
	}
	return rootDir(path), err
}

func makeRoot(path string) (rootDir, error) {
	if path != "" {
		if err := os.MkdirAll(path, 0o755); err != nil {
			return "", err
		}
	}
	return findRoot(path)
}

func (root rootDir) lock() (unlock func(), err error) {
	// Whoever can write to the root could have a root agent run anything.
	if info, err := os.Stat(string(root)); err != nil {
		return nil, err
	} else if info.Mode()&0o002 != 0 {
		return nil, fmt.Errorf("anyone can write to %s; give the agent a folder of its own", root)
	}
	f, err := os.OpenFile(root.path("lock"), os.O_RDWR|os.O_CREATE|syscall.O_NOFOLLOW, 0o600)
	if err != nil {
		return nil, err
	}
	for end := time.Now().Add(lockWait); ; time.Sleep(10 * time.Millisecond) {
		err := syscall.Flock(int(f.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		switch {
		case err == nil:
			return sync.OnceFunc(func() { _ = f.Close() }), nil
		case !errors.Is(err, syscall.EWOULDBLOCK):
			return nil, errors.Join(fmt.Errorf("lock %s: %w", f.Name(), err), f.Close())
		case time.Now().After(end):
			return nil, errors.Join(fmt.Errorf("%s: %w; stop it, or choose another folder", root, ErrRootBusy), f.Close())
		}
	}
}

// checkFormat returns fs.ErrNotExist for a root that no agent has used.
func (root rootDir) checkFormat() error {
	path := root.path("format")
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	switch found, _ := strconv.Atoi(strings.TrimSpace(string(text))); {
	case found > format:
		return fmt.Errorf("%s has state format %d and this version reads format %d: %w", root, found, format, cluster.ErrNewerFormat)
	case found < 1:
		return fmt.Errorf("%s does not hold a format number; put the old one back, or choose another folder", path)
	}
	return nil
}

func (root rootDir) setUp() error {
	err := root.checkFormat()
	if errors.Is(err, fs.ErrNotExist) {
		err = atomicfile.Write(root.path("format"), fmt.Appendln(nil, format))
	}
	if err != nil {
		return err
	}
	return errors.Join(folder.MakeOwn(root.path("state"), 0o700), folder.MakeOwn(root.path("pods"), 0o755), folder.MakeOwn(root.path("files"), 0o755),
		folder.MakeOwn(root.path("logs"), 0o750), folder.MakeOwn(root.path("retained"), 0o750), folder.MakeOwn(root.path("artifacts"), 0o755))
}

package pods

import (
	"encoding/json"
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

	"github.com/dsfarm/dsfarm/internal/agent/podlog"
	"github.com/dsfarm/dsfarm/internal/base/atomicfile"
	"github.com/dsfarm/dsfarm/internal/store/cluster"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// format is the version of everything that is stored in a root.
const format = 1

// lockWait outlasts the instant between fork and exec in which the child of a
// killed agent still shares its lock.
const lockWait = 300 * time.Millisecond

// ErrRootBusy marks a root whose agent is running.
var ErrRootBusy = errors.New("another agent is using this root")

// layout is the absolute path of a root, with no link in it.
type layout string

func (l layout) path(names ...string) string {
	return filepath.Join(string(l), filepath.Join(names...))
}
func (l layout) home(id types.PodID) string   { return l.path("pods", string(id)) }
func (l layout) record(id types.PodID) string { return l.path("state", string(id)+".json") }
func (l layout) logs() podlog.Dir             { return podlog.Dir(l) }

func findRoot(path string) (layout, error) {
	if path == "" {
		return "", errors.New("no root is given; name the folder for the agent's state")
	}
	path, err := filepath.Abs(path)
	if err == nil {
		path, err = filepath.EvalSymlinks(path)
	}
	return layout(path), err
}

func makeRoot(path string) (layout, error) {
	if path != "" {
		if err := os.MkdirAll(path, 0o755); err != nil {
			return "", err
		}
	}
	return findRoot(path)
}

func (l layout) lock() (unlock func(), err error) {
	// Whoever can write to the root could have a root agent run anything.
	if info, err := os.Stat(string(l)); err != nil {
		return nil, err
	} else if info.Mode()&0o002 != 0 {
		return nil, fmt.Errorf("anyone can write to %s; give the agent a folder of its own", l)
	}
	f, err := os.OpenFile(l.path("lock"), os.O_RDWR|os.O_CREATE|syscall.O_NOFOLLOW, 0o600)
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
			return nil, errors.Join(fmt.Errorf("%s: %w; stop it, or choose another folder", l, ErrRootBusy), f.Close())
		}
	}
}

// checkFormat returns fs.ErrNotExist for a root that no agent has used.
func (l layout) checkFormat() error {
	path := l.path("format")
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	switch found, _ := strconv.Atoi(strings.TrimSpace(string(text))); {
	case found > format:
		return fmt.Errorf("%s has state format %d and this version reads format %d: %w", l, found, format, cluster.ErrNewerFormat)
	case found < 1:
		return fmt.Errorf("%s does not hold a format number; put the old one back, or choose another folder", path)
	}
	return nil
}

func (l layout) prepare() error {
	err := l.checkFormat()
	if errors.Is(err, fs.ErrNotExist) {
		err = atomicfile.Write(l.path("format"), fmt.Appendln(nil, format))
	}
	if err != nil {
		return err
	}
	return errors.Join(ownDir(l.path("state"), 0o700), ownDir(l.path("pods"), 0o755), ownDir(l.path("logs"), 0o750))
}

// records returns all that can be read, even with an error.
func (l layout) records() ([]*record, error) {
	entries, err := os.ReadDir(l.path("state"))
	var all []*record
	for _, entry := range entries {
		path := l.path("state", entry.Name())
		if interrupted, _ := filepath.Match(atomicfile.TempPattern, entry.Name()); interrupted {
			err = errors.Join(err, os.Remove(path))
		} else if filepath.Ext(path) == ".json" {
			rec, readErr := l.readRecord(path)
			if readErr != nil {
				// To go on without it could start the pod a second time.
				err = errors.Join(err, fmt.Errorf("cannot read %s: %w; stop that pod's processes, then delete the file", path, readErr))
				continue
			}
			all = append(all, rec)
		}
	}
	return all, err
}

func (l layout) readRecord(path string) (*record, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	rec := new(record)
	if err := json.Unmarshal(text, rec); err != nil {
		return nil, err
	}
	if rec.Wanted.Manifest == nil || l.record(rec.Wanted.ID) != path || !rec.Current.coherent() {
		return nil, errors.New("it is not the record of that pod")
	}
	return rec, nil
}

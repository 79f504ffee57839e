package podlog

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"strconv"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/dsfarm/dsfarm/internal/agent/proc"
	"github.com/dsfarm/dsfarm/internal/base/atomicfile"
	"github.com/dsfarm/dsfarm/internal/base/pace"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// Keeper is the agent's side: it opens streams, and keeps a copier running
// while any is open.
type Keeper struct {
	dir     Dir
	streams atomic.Int64
	opened  pace.Bell
}

// NewKeeper prepares dir for files that rotate at fileBytes.
func NewKeeper(dir Dir, fileBytes int64) (*Keeper, error) {
	if err := os.MkdirAll(dir.pipes(), 0o700); err != nil {
		return nil, err
	}
	k := &Keeper{dir: dir, opened: pace.NewBell()}
	if dir.fileBytes() == fileBytes {
		return k, nil
	}
	return k, atomicfile.Write(dir.limit(), strconv.AppendInt(nil, fileBytes, 10))
}

// Open opens one of a pod's streams, for a process of the given user.
func (k *Keeper) Open(pod types.PodID, name string, uid int) (*Stream, error) {
	if err := os.MkdirAll(k.dir.pod(pod), folderMode); err != nil {
		return nil, err
	}
	path := k.dir.Pipe(pod, name)
	fd, err := openPipe(path, 0)
	if err != nil {
		return nil, err
	}
	enlarge(fd)
	s := &Stream{Pipe: os.NewFile(uintptr(fd), path), keeper: k, path: k.dir.file(pod, name)}
	// Only the pipe's owner can open it again as /dev/stdout.
	if err := s.Pipe.Chown(uid, -1); err != nil {
		return nil, errors.Join(err, s.Pipe.Close())
	}
	k.streams.Add(1)
	k.opened.Ring()
	if bell, err := openPipe(k.dir.bell(), syscall.O_NONBLOCK); err == nil {
		// A copier that misses the bell finds the pipe at its next scan.
		_, _ = syscall.Write(bell, []byte{0})
		_ = syscall.Close(bell)
	}
	return s, nil
}

// Run adopts or starts the copier, and replaces it if it dies. It returns when
// ctx ends, and leaves the copier running. place is called with each new one.
func (k *Keeper) Run(ctx context.Context, log logrus.FieldLogger, place func(pid int) error) {
	retry := pace.Backoff{Min: 20 * time.Millisecond, Max: 5 * time.Second}
	id := k.dir.Copier()
	// Pods may run for years, and the copier of an older version must not stay that long.
	if !id.RunsSelf() {
		id = proc.ID{}
	}
	for id.Wait(ctx) == nil {
		id.Reap()
		for k.streams.Load() == 0 && ctx.Err() == nil {
			retry.Reset()
			k.opened.Wait(ctx, time.Hour)
		}
		if retry.Wait(ctx) != nil {
			return
		}
		// A wiped root has forgotten its copier, and two would overwrite each other's work.
		err := k.dir.KillCopiers(ctx)
		if err != nil {
			return
		}
		command := proc.Command{Path: proc.Self, Args: []string{copierName, string(k.dir)}, Env: []string{"GOMAXPROCS=1"}, Dir: "/"}
		id, err = proc.Start(command, nil, func(id proc.ID) error {
			text, err := json.Marshal(id)
			// Without a copier the pods would block, as on a full disk. The next agent replaces this one.
			if err := errors.Join(err, place(id.PID), atomicfile.Write(k.dir.copier(), text)); err != nil {
				log.WithError(err).Warn("cannot record or place the process that copies pods' output; it runs all the same")
			}
			return nil
		})
		if err != nil {
			log.WithError(err).Error("cannot start the process that copies pods' output")
		}
	}
}

// Copier returns the last copier to be started, which may have ended.
func (d Dir) Copier() proc.ID {
	var id proc.ID
	if text, err := os.ReadFile(d.copier()); err != nil || json.Unmarshal(text, &id) != nil {
		return proc.ID{}
	}
	// A root that was copied names the original's.
	if dir, isCopier := servedBy(id); isCopier && dir != d {
		return proc.ID{}
	}
	return id
}

// KillCopiers kills every copier of the root, recorded or not. Its one error is ctx's.
func (d Dir) KillCopiers(ctx context.Context) error {
	return proc.StopMatching(ctx, func(id proc.ID) bool {
		dir, isCopier := servedBy(id)
		return isCopier && dir == d && !id.SeesOther(string(d))
	}, 0)
}

func servedBy(id proc.ID) (dir Dir, isCopier bool) {
	args := id.Args()
	return Dir(args[len(args)-1]), len(args) == 2 && args[0] == copierName
}

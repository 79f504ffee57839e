package logtail

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/dsfarm/dsfarm/internal/agent/pods"
	"github.com/dsfarm/dsfarm/internal/base/pace"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// ErrRemoved ends the following of a pod that has been removed.
var ErrRemoved = errors.New("the pod was removed")

const followEvery = 100 * time.Millisecond

// Pod says which of a pod's output to read.
type Pod struct {
	Root string
	ID   types.PodID
	// Process, unless empty, names one stream.
	Process string
	// Lines is how many of each stream's last lines to begin with, or All.
	Lines  int
	Follow bool
}

// Read passes on the pod's lines, with its secrets masked, each with its stream's name if there are
// several. caughtUp is called whenever there are no more for now. A pod or a
// process that has no output here gives fs.ErrNotExist.
func (p Pod) Read(ctx context.Context, emit func(stream string, line []byte), caughtUp func() error) error {
	readers := map[string]*Reader{}
	hide := pods.SecretHider(p.Root, p.ID)
	emitter := func(name string) func([]byte) {
		if len(readers) == 1 {
			name = ""
		}
		return func(line []byte) { emit(name, []byte(hide(string(line)))) }
	}
	defer func() {
		for _, name := range slices.Sorted(maps.Keys(readers)) {
			readers[name].Flush(emitter(name))
			readers[name].Close()
		}
	}()
	for first := true; ; first, p.Lines = false, All {
		err := p.openNew(readers)
		deleted := errors.Is(err, fs.ErrNotExist) && !first
		// Someone has deleted the folder of a pod that is still there. Its next output brings it back.
		if deleted && pods.IsPresent(p.Root, p.ID) {
			deleted, err = false, nil
		}
		if deleted || err == nil && p.Follow && pods.IsRetained(p.Root, p.ID) {
			err = ErrRemoved
		}
		for _, name := range slices.Sorted(maps.Keys(readers)) {
			err = errors.Join(err, readers[name].Drain(emitter(name)))
			if !p.Follow {
				readers[name].Flush(emitter(name))
			}
		}
		err = errors.Join(err, caughtUp())
		if err != nil || !p.Follow {
			return err
		}
		if err := pace.Sleep(ctx, followEvery); err != nil {
			return err
		}
	}
}

func (p Pod) openNew(readers map[string]*Reader) error {
	files, err := pods.LogFiles(p.Root, p.ID)
	if errors.Is(err, fs.ErrNotExist) {
		return absent(fmt.Sprintf("pod %s has no output under %s; run this on a node that has the pod, with its agent's --root", p.ID, p.Root))
	} else if err != nil {
		return err
	}
	var names []string
	for _, file := range files {
		names = append(names, file.Name)
		if readers[file.Name] != nil || p.Process != "" && p.Process != file.Name {
			continue
		}
		reader, err := Open(file.Path, p.Lines)
		if err != nil {
			return err
		}
		readers[file.Name] = reader
	}
	if p.Process != "" && len(readers) == 0 {
		return absent(fmt.Sprintf("pod %s has no process %q; it has: %s", p.ID, p.Process, strings.Join(names, ", ")))
	}
	return nil
}

// absent is fs.ErrNotExist in other words.
type absent string

func (a absent) Error() string      { return string(a) }
func (absent) Is(target error) bool { return target == fs.ErrNotExist }

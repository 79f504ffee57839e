package proc

import (
	"context"
	"slices"
	"syscall"
	"time"

	"github.com/dsfarm/dsfarm/internal/base/pace"
)

// Traits are what the members of a group inherit from its leader.
type Traits struct {
	// Env is one NAME=value entry.
	Env string
	// Output is the path of the standard output.
	Output string
}

// OwnsGroup reports whether the process group with id's number is still id's.
// Once a leader has gone unwatched, its whole group may have ended and the
// number passed to a stranger's, so some member must show one of the traits.
func (id ID) OwnsGroup(traits Traits) bool {
	if _, exists := id.stat(); exists {
		return true
	}
	return slices.ContainsFunc(id.members(), func(pid int) bool {
		member := ID{PID: pid}
		return traits.Output != "" && member.Output() == traits.Output ||
			traits.Env != "" && slices.Contains(member.readList("environ"), traits.Env)
	})
}

// Stop sends TERM to the process group, and KILL to what is left of it after
// grace. It returns once the group is empty, or with ctx's error. The caller
// has just seen the leader alive, or has asked OwnsGroup.
func (id ID) Stop(ctx context.Context, grace time.Duration) error {
	return id.stop(ctx, grace, func() { id.signal(syscall.SIGTERM) })
}

// StopLeader is Stop, with sig to the leader alone in place of TERM to the group.
func (id ID) StopLeader(ctx context.Context, sig syscall.Signal, grace time.Duration) error {
	return id.stop(ctx, grace, func() { _ = id.Signal(sig) }) // KILL follows if this fails.
}

func (id ID) stop(ctx context.Context, grace time.Duration, ask func()) error {
	if grace > 0 && len(id.members()) > 0 {
		ask()
		id.signal(syscall.SIGCONT) // A stopped process would never see the signal.
		patience, cancel := context.WithTimeout(ctx, grace)
		defer cancel()
		for retry := newPace(); id.Wait(patience) == nil && len(id.members()) > 0; {
			if retry.Wait(patience) != nil {
				break
			}
		}
	}
	for retry := newPace(); len(id.members()) > 0; _ = retry.Wait(ctx) {
		if err := ctx.Err(); err != nil {
			return err
		}
		id.signal(syscall.SIGKILL)
	}
	return nil
}

func newPace() *pace.Backoff { return &pace.Backoff{Min: 5 * time.Millisecond, Max: pollEvery} }

func (id ID) signal(sig syscall.Signal) {
	// Stop looks at what is left. A process that has joined a container may lead no group.
	if syscall.Kill(-id.PID, sig) == syscall.ESRCH {
		_ = id.Signal(sig)
	}
}

// members lists the live processes of the group. A live leader stands for all.
func (id ID) members() []int {
	if !id.ThisBoot() || syscall.Kill(-id.PID, 0) == syscall.ESRCH && !id.Alive() {
		return nil
	}
	// The kernel does not reuse a pid while a group has that number.
	if s, err := readStat(id.PID); err == nil && s.start != id.Start {
		return nil
	} else if err == nil && !s.dead {
		return []int{id.PID}
	}
	var pids []int
	for _, pid := range allPIDs() {
		if group, err := syscall.Getpgid(pid); err != nil || group != id.PID {
			continue
		}
		if s, err := readStat(pid); err == nil && !s.dead && s.session == id.PID {
			pids = append(pids, pid)
		}
	}
	return pids
}

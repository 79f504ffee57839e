package driver

import (
	"context"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/dsfarm/dsfarm/internal/agent/proc"
	"github.com/dsfarm/dsfarm/internal/spec/manifest"
)

// Process is the last process that a driver started for a program, or for a preflight.
type Process struct {
	// Home and Name are its Launchable's and its Job's.
	Home, Name string
	// ID is zero if there has been none.
	ID proc.ID
	// JustEnded says that the agent watched the process end a moment ago, so its
	// group's number cannot have passed to a stranger.
	JustEnded bool
	// Traits tell the group from a stranger's at other times.
	Traits proc.Traits
	// StopSignal is the launchable's, and may be empty.
	StopSignal manifest.Signal
}

// StopGroup is Stop for a program that runs directly on the host. It sends TERM
// to the process group, or else StopSignal to its leader, and KILL after grace.
func (p Process) StopGroup(ctx context.Context, grace time.Duration) error {
	if !p.JustEnded && !p.ID.OwnsGroup(p.Traits) {
		return nil
	}
	if p.StopSignal != "" && p.ID.Alive() {
		return p.ID.StopLeader(ctx, number(p.StopSignal), grace)
	}
	return p.ID.Stop(ctx, grace)
}

// SignalLeader is Signal for a program that runs directly on the host.
func (p Process) SignalLeader(signal manifest.Signal) error { return p.ID.Signal(number(signal)) }

func number(signal manifest.Signal) syscall.Signal { return unix.SignalNum("SIG" + string(signal)) }

package driver

import (
	"context"
	"time"

	"github.com/dsfarm/dsfarm/internal/agent/proc"
)

// Process is the last process that was started from a driver's Command.
type Process struct {
	// ID is zero if there has been none.
	ID proc.ID
	// JustEnded says that the agent watched the process end a moment ago, so its
	// group's number cannot have passed to a stranger.
	JustEnded bool
	// Traits tell the group from a stranger's at other times.
	Traits proc.Traits
}

// StopGroup is Stop for a program that runs directly on the host. It sends TERM
// to the process group, and KILL after grace.
func (p Process) StopGroup(ctx context.Context, grace time.Duration) error {
	if !p.JustEnded && !p.ID.OwnsGroup(p.Traits) {
		return nil
	}
	return p.ID.Stop(ctx, grace)
}

// Package driver is the contract between package pods and the code for one type
// of launchable.
//
// Package pods decides when things happen. It stores the state, starts and
// adopts processes, and restarts, logs, limits and checks them. A driver says
// what must be fetched, which command runs it, and how that is stopped.
package driver

import (
	"context"
	"time"

	"github.com/dsfarm/dsfarm/internal/agent/proc"
	"github.com/dsfarm/dsfarm/internal/spec/manifest"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// Driver runs the launchables of one type.
//
// It is called for many pods at once, and remembers nothing between calls: any
// call may come from a later agent than the one before it. An agent that is
// killed during a call makes it again.
type Driver interface {
	// Features lists what the driver can do on this host, the name of its type
	// included. A driver that cannot work here lists nothing, and is given no new
	// launchable to prepare.
	Features() []types.Feature

	// Prepare fetches and checks whatever l needs. It must not disturb the pod's
	// old revision, which runs on meanwhile and stays if Prepare fails.
	Prepare(ctx context.Context, l Launchable) (Prepared, error)

	// Activate makes l the launchable's current revision. The old processes have
	// stopped, and the new ones have not started.
	Activate(l Launchable) error

	// Command returns what to start for one of l's programs. That process must
	// live as long as the program and end with its status, since it is what an
	// agent watches, and what the next agent adopts.
	Command(l Launchable, entryPoint string) proc.Command

	// Script returns what l runs at a hook, if anything. That includes the
	// commands that l.Asked returns.
	Script(l Launchable, hook Hook) (c proc.Command, found bool)

	// Signal sends a signal to the main process of p's program, and to no other.
	// If that has ended, it does nothing.
	Signal(p Process, signal manifest.Signal) error

	// Stop ends a process and all that it started, by force once grace has passed.
	// Until then only the main process is signalled, if p has a StopSignal.
	// The process may have ended already, or never have started. Stop returns when
	// nothing is left, or with ctx's error.
	Stop(ctx context.Context, p Process, grace time.Duration) error

	// Prune deletes what the driver keeps in a pod's home for revisions that are
	// over. inUse holds the pod's running launchables of this type, and may be empty.
	Prune(home string, inUse []Launchable) error
}

// Prepared is what a launchable is ready to run. It is stored with the pod.
type Prepared struct {
	// Install is the driver's name for what it fetched, or empty if it fetched nothing.
	Install  string
	Programs []Program
}

// Program is one thing that a launchable keeps running.
type Program struct {
	// Name names the process and its log. A repeated name is numbered.
	Name string
	// EntryPoint is given back to Command, and means nothing outside the driver.
	EntryPoint string
}

// Hook is a moment in a revision's life at which a launchable may run a script.
type Hook string

// The hooks, in the order in which they come.
const (
	// Preflight comes after Prepare, with look-ups that lead to staged files. The old
	// revision runs on meanwhile, and must not be disturbed.
	Preflight Hook = "preflight"
	// PostActivate comes after Activate, before any process starts.
	PostActivate Hook = "post-activate"
	// Enable comes once the processes have started.
	Enable Hook = "enable"
	// Reload comes when a later revision has taken over the running processes, which
	// it does with no call of Activate, and has swapped their files.
	Reload Hook = "reload"
	// Disable comes before the processes are stopped.
	Disable Hook = "disable"
)

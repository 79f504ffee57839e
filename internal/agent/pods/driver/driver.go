// Package driver is the contract between package pods and the code for one type
// of launchable.
//
// Package pods decides when things happen. It stores the state, adopts
// processes, and restarts, logs, limits and checks them. A driver says what must
// be fetched, which command runs it, and how that is started and stopped.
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
	// launchable to prepare. It says why, if the agent was set up for it to work.
	Features() ([]types.Feature, error)

	// RunsAs returns the user of the host that l's processes will have. If it must
	// fetch something to know that, Prepare gets its name for that as l.Install.
	RunsAs(ctx context.Context, l Launchable) (user Account, install string, err error)

	// Prepare fetches and checks whatever l needs. It must not disturb the pod's
	// old revision, which runs on meanwhile and stays if Prepare fails.
	Prepare(ctx context.Context, l Launchable) (Prepared, error)

	// Activate makes l the launchable's current revision. The old processes have
	// stopped, and the new ones have not started.
	Activate(l Launchable) error

	// Command returns what to start for one of l's programs.
	Command(l Launchable, entryPoint string) proc.Command

	// Script returns what l runs at a hook, if anything. That includes the
	// commands that l.Asked returns.
	Script(l Launchable, hook Hook) (c proc.Command, found bool)

	// Start starts a job. The process must live as long as the program and end with
	// its status, since it is what an agent watches, and what the next agent adopts.
	Start(ctx context.Context, l Launchable, job Job) (proc.ID, error)

	// Signal sends a signal to the main process of p's program, and to no other.
	// If that has ended, it does nothing.
	Signal(p Process, signal manifest.Signal) error

	// Stop ends a process and all that it started, by force once grace has passed.
	// Until then only the main process is signalled, if p has a StopSignal.
	// The process may have ended already, or never have started. Stop returns when
	// nothing is left, or with ctx's error.
	Stop(ctx context.Context, p Process, grace time.Duration) error

	// Prune deletes what the driver keeps for a pod's other revisions. inUse holds
	// the launchables of the pod's current revision that have this driver, and may be empty.
	Prune(ctx context.Context, home string, inUse []Launchable) error

	// Forget deletes what the driver keeps outside the home of a pod that is being removed.
	Forget(ctx context.Context, home string) error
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
	// Check comes for each run of the pod's status.command. It is for a driver whose
	// processes do not see the host, where the command runs if no launchable takes it.
	Check Hook = "check"
	// Reload comes when a later revision has taken over the running processes, which
	// it does with no call of Activate, and has swapped their files.
	Reload Hook = "reload"
	// Disable comes before the processes are stopped.
	Disable Hook = "disable"
)

package driver

import (
	"errors"
	"os"

	"github.com/dsfarm/dsfarm/internal/agent/cgroup"
	"github.com/dsfarm/dsfarm/internal/agent/proc"
)

// Job is one run of a program or of a script.
type Job struct {
	// Name is the process's or, for a script, its log's.
	Name string
	// Hook is empty for a program.
	Hook Hook
	// Command is from the driver's Command or Script, with a Mark added.
	Command proc.Command
	// Output takes the standard output and error.
	Output *os.File
	Cgroup cgroup.Slot
	// Admit stores the process's ID. Nothing is left running unless it has returned nil.
	Admit func(proc.ID) error
}

// StartOnHost is Start for a command that runs directly on the host.
func (j Job) StartOnHost() (proc.ID, error) {
	return proc.Start(j.Command, j.Output, func(id proc.ID) error { return errors.Join(j.Cgroup.Place(id.PID), j.Admit(id)) })
}

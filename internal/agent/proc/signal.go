package proc

import (
	"errors"
	"os"
	"syscall"
)

// Signal sends sig to the process alone. One that has ended gets none.
func (id ID) Signal(sig syscall.Signal) error {
	process, err := os.FindProcess(id.PID)
	if err != nil {
		return err
	}
	defer func() { _ = process.Release() }()
	// The handle stays with one process, so the pid cannot pass to a stranger after this.
	if !id.Alive() {
		return nil
	}
	if err := process.Signal(sig); !errors.Is(err, os.ErrProcessDone) {
		return err
	}
	return nil
}

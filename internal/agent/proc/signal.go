package proc

import (
	"errors"
	"os"
	"os/signal"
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

// hearIgnoredSignals undoes nohup, and a shell's &, for the program that this process is
// about to execute. That would go on ignoring them, while one that is handled is reset.
// Go handles every other signal by itself.
func hearIgnoredSignals() {
	for _, sig := range []os.Signal{syscall.SIGHUP, syscall.SIGINT} {
		if signal.Ignored(sig) {
			signal.Notify(make(chan os.Signal, 1), sig)
		}
	}
}

package ocidriver

import (
	"context"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/dsfarm/dsfarm/internal/agent/container"
	"github.com/dsfarm/dsfarm/internal/agent/pods/driver"
	"github.com/dsfarm/dsfarm/internal/agent/proc"
)

// noticeTime is how long a process 1 that shows no handler is given before it is looked at again.
const noticeTime = 200 * time.Millisecond

// Stop also removes the container.
func (d *Driver) Stop(ctx context.Context, p driver.Process, grace time.Duration) error {
	bundle := d.podDir(p.Home).bundle(p.Name)
	if grace > 0 && p.ID.Alive() {
		patience, cancel := context.WithTimeout(ctx, grace)
		defer cancel()
		askToStop(patience, p.ID, stopSignalOf(bundle))
	}
	if p.ID.Alive() && ctx.Err() == nil {
		_ = p.ID.Signal(syscall.SIGKILL) // The runtime tries too.
	}
	if err := bundle.Remove(ctx); err != nil && ctx.Err() == nil {
		d.Log.WithError(err).Warn("cannot remove a container")
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return p.ID.Wait(ctx)
}

func stopSignalOf(bundle container.Bundle) syscall.Signal {
	config, err := bundle.Config()
	if err != nil {
		return syscall.SIGTERM
	}
	return parseSignal(config.Annotations[stopSignalKey])
}

// parseSignal reads a name or a number, as an image may give either. Anything else is TERM.
func parseSignal(text string) syscall.Signal {
	if number, err := strconv.ParseUint(text, 10, 6); err == nil && number > 0 {
		return syscall.Signal(number)
	}
	if signal := unix.SignalNum("SIG" + strings.TrimPrefix(strings.ToUpper(text), "SIG")); signal != 0 {
		return signal
	}
	return syscall.SIGTERM
}

// askToStop returns when there is no more to gain by waiting for a container, or with ctx.
//
// The kernel gives process 1 only the signals that it handles. One that handles none,
// such as a shell, passes none on either. So the others get TERM, and it is they that
// are waited for.
func askToStop(ctx context.Context, main proc.ID, signal syscall.Signal) {
	handled := main.Handles(signal)
	var others []proc.ID
	if !handled {
		others = main.Housemates()
	}
	// KILL follows whatever fails here. A stopped process would never see the signal.
	_, _ = main.Signal(signal), main.Signal(syscall.SIGCONT)
	if !handled {
		// It may have been on its way into a wait for signals.
		moment, cancel := context.WithTimeout(ctx, noticeTime)
		defer cancel()
		handled = main.Wait(moment) != nil && main.Handles(signal)
	}
	if handled {
		_ = main.Wait(ctx)
		return
	}
	for _, id := range others {
		_, _ = id.Signal(syscall.SIGTERM), id.Signal(syscall.SIGCONT)
	}
	for _, id := range others {
		_ = id.Wait(ctx)
	}
}

//go:build !linux

package proc

import (
	"context"
	"syscall"
)

// Supported fails on these systems, so neither function is reached.

func awaitExit(context.Context, ID) {}

func dieWithParent(*syscall.SysProcAttr) {}

//go:build !linux

package proc

import "context"

// Supported fails on these systems, so none of this is reached.

func awaitExit(context.Context, ID) {}

func setMark(Mark) {}

func dieWithParent() {}

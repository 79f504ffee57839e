//go:build !linux

package podlog

import "errors"

// No pod runs on these systems, so none of this is reached.

func enlarge(int) {}

func pending(int) int { return 0 }

func splice(_, _, _ int) (int, error) { return 0, errors.ErrUnsupported }

func peek(int, []byte) int { return 0 }

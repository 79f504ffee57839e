//go:build !linux

package child

import "syscall"

// Only on Linux can a child ask to be killed with its parent.
func dieWithParent(*syscall.SysProcAttr) {}

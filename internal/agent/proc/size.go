package proc

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
)

// The kernel's limits on what a program is given. See execve(2).
const (
	pagesPerString = 32
	leastTotal     = 128 << 10
	mostTotal      = 6 << 20
	pointerBytes   = 8
	// pathsBytes is room for the paths of the program and of its interpreter.
	pathsBytes = 2 * 4096
)

// CheckSize says why the kernel would refuse c's arguments and environment, if it would.
func (c Command) CheckSize() error {
	var stack syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_STACK, &stack); err != nil {
		return fmt.Errorf("read the limit on the stack: %w", err)
	}
	return c.fits(pagesPerString*os.Getpagesize()-1, int(max(leastTotal, min(stack.Cur/4, mostTotal))))
}

// fits quotes nothing, since any string may be a secret.
func (c Command) fits(each, total int) error {
	sum := pathsBytes
	for i, text := range slices.Concat(c.Args, c.Env) {
		what := "an env entry"
		if i < len(c.Args) {
			what = fmt.Sprintf("item %d of the command", i+1)
		}
		switch {
		case len(text) > each:
			return fmt.Errorf("%s is %d bytes, and the kernel's limit is %d; move the text into config", what, len(text), each)
		case strings.Contains(text, "\x00"):
			return fmt.Errorf("%s holds a NUL, which no program can be given; remove it", what)
		}
		sum += len(text) + 1 + pointerBytes
	}
	if sum > total {
		return fmt.Errorf("the command and env need %d bytes, and the kernel's limit is %d; move some into config, or raise the agent's limit on its stack", sum, total)
	}
	return nil
}

package proc

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"
	"time"
)

// Run runs a short command to its end or ctx's, and leaves nothing of its
// process group. Unlike one from Start, the process dies with the caller.
func Run(ctx context.Context, c Command, output io.Writer) (Exit, error) {
	path, err := c.Program()
	if err != nil {
		return Exit{}, err
	}
	dir, err := os.Open(c.Dir)
	if err != nil {
		return Exit{}, err
	}
	defer closeAll(dir)
	cmd := exec.CommandContext(ctx, path)
	cmd.Args, cmd.Env, cmd.Stdout, cmd.Stderr = c.Args, c.Env, output, output
	// By descriptor, as the user need not be able to reach the folder from /.
	cmd.Dir = fmt.Sprintf("/proc/self/fd/%d", dir.Fd())
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Credential: c.User}
	dieWithParent(cmd.SysProcAttr)
	cmd.WaitDelay = 100 * time.Millisecond
	if err := cmd.Start(); err != nil {
		return Exit{}, err
	}
	// The group is killed before its leader is reaped, while the number is still its own.
	if id, err := identify(cmd.Process.Pid); err == nil {
		_ = id.Wait(ctx) // Reported below.
		id.signal(syscall.SIGKILL)
	}
	if err := cmd.Wait(); cmd.ProcessState == nil {
		return Exit{}, err
	}
	status, known := cmd.ProcessState.Sys().(syscall.WaitStatus)
	return Exit{Known: known, Status: status}, ctx.Err()
}

package proc

import (
	"context"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// awaitExit sleeps, at no cost, until the process or ctx ends. It returns at
// once where the kernel cannot do that.
func awaitExit(ctx context.Context, id ID) {
	fd, err := unix.PidfdOpen(id.PID, 0)
	if err != nil {
		return
	}
	err = unix.SetNonblock(fd, true)
	f := os.NewFile(uintptr(fd), "pidfd")
	defer closeAll(f)
	conn, connErr := f.SyscallConn()
	if err != nil || connErr != nil {
		return
	}
	defer context.AfterFunc(ctx, func() { _ = f.SetReadDeadline(time.Now()) })()
	// The first call also proves that the descriptor is not of a reused pid.
	_ = conn.Read(func(uintptr) bool { return !id.Alive() })
}

// setMark does nothing under a hard limit that is too low for a mark. The
// process is then known by its output and environment alone.
func setMark(mark Mark) {
	var limit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_LOCKS, &limit) == nil {
		limit.Cur = uint64(mark)
		_ = unix.Setrlimit(unix.RLIMIT_LOCKS, &limit)
	}
}

func dieWithParent() {
	_ = unix.Prctl(unix.PR_SET_PDEATHSIG, uintptr(unix.SIGKILL), 0, 0, 0) // It fails only for a bad signal.
}

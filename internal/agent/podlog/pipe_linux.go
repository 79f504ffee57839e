package podlog

import "golang.org/x/sys/unix"

// pipeBytes is what a pod can write while there is no copier. Memory is taken
// only as the pipe fills.
const pipeBytes = 1 << 20

func enlarge(fd int) {
	_, _ = unix.FcntlInt(uintptr(fd), unix.F_SETPIPE_SZ, pipeBytes) // Past the user's quota, the default will do.
}

func pending(fd int) int {
	n, _ := unix.IoctlGetUint32(fd, unix.TIOCINQ) // Zero on error.
	return int(n)
}

// splice moves bytes in one step, so that killing the copier loses none, and an
// empty pipe means that the file has them all.
func splice(pipe, file, n int) (int, error) {
	moved, err := unix.Splice(pipe, nil, file, nil, n, unix.SPLICE_F_NONBLOCK)
	return int(moved), err
}

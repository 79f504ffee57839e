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

// peek reads from a pipe, and leaves it as it was. It returns zero on error.
func peek(pipe int, into []byte) int {
	var scratch [2]int
	if unix.Pipe2(scratch[:], unix.O_NONBLOCK|unix.O_CLOEXEC) != nil {
		return 0
	}
	defer func() { _, _ = unix.Close(scratch[0]), unix.Close(scratch[1]) }()
	_, _ = unix.Tee(pipe, scratch[1], len(into), unix.SPLICE_F_NONBLOCK) // The read then fails too.
	n, _ := unix.Read(scratch[0], into)
	return max(n, 0)
}

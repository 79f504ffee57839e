package proc

import (
	"errors"
	"slices"
	"strconv"
	"syscall"
)

// readFile reads one of a process's files in /proc. A search reads several for each
// process on the host, and os.ReadFile would make three times the system calls.
func readFile(pid int, name string) ([]byte, error) {
	fd, err := syscall.Open("/proc/"+strconv.Itoa(pid)+"/"+name, syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	defer func() { _ = syscall.Close(fd) }()
	for text := make([]byte, 0, 2048); ; text = slices.Grow(text, 1) {
		n, err := syscall.Read(fd, text[len(text):cap(text)])
		switch {
		case errors.Is(err, syscall.EINTR):
		case err != nil || n == 0:
			return text, err
		default:
			text = text[:len(text)+n]
		}
	}
}

package proc

import (
	"context"
	"io"
	"os"
	"sync"
	"syscall"
	"time"
)

// outputGrace is how long Run waits for output that an escaped child holds open.
const outputGrace = 100 * time.Millisecond

// Run follows a short command to its end or ctx's, and leaves nothing of its process
// group. start is given the command's output, and should set DiesWithParent.
func Run(ctx context.Context, output io.Writer, start func(pipe *os.File) (ID, error)) (Exit, error) {
	reader, writer, err := os.Pipe()
	if err != nil {
		return Exit{}, err
	}
	defer closeAll(reader)
	var copier sync.WaitGroup
	copier.Go(func() { _, _ = io.Copy(output, reader) }) // The exit status is the result.
	defer copier.Wait()
	defer func() { _ = reader.SetReadDeadline(time.Now().Add(outputGrace)) }() // A pipe takes one.
	id, err := start(writer)
	closeAll(writer)
	if err != nil {
		return Exit{}, err
	}

	err = id.Wait(ctx)
	// The group is killed before its leader is reaped, while the number is still its own.
	id.signal(syscall.SIGKILL)
	_ = id.Wait(context.WithoutCancel(ctx)) // It fails only with its context.
	return id.Reap(), err
}

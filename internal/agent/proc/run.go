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

// Run is Start for a short command. It runs it to its end or ctx's, and leaves
// nothing of its process group. The process dies with the caller.
func Run(ctx context.Context, c Command, output io.Writer, admit func(ID) error) (Exit, error) {
	reader, writer, err := os.Pipe()
	if err != nil {
		return Exit{}, err
	}
	defer closeAll(reader)
	c.DiesWithParent = true
	id, err := Start(c, writer, admit)
	closeAll(writer)
	if err != nil {
		return Exit{}, err
	}
	var copier sync.WaitGroup
	copier.Go(func() { _, _ = io.Copy(output, reader) }) // The exit status is the result.
	defer copier.Wait()

	err = id.Wait(ctx)
	// The group is killed before its leader is reaped, while the number is still its own.
	id.signal(syscall.SIGKILL)
	_ = id.Wait(context.WithoutCancel(ctx))                 // It fails only with its context.
	_ = reader.SetReadDeadline(time.Now().Add(outputGrace)) // A pipe takes one.
	return id.Reap(), err
}

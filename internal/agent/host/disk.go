package host

import (
	"context"
	"fmt"

	"github.com/shirou/gopsutil/v4/disk"
	"golang.org/x/sys/unix"
)

// Supply is how much of something a file system has. A Total of zero means
// that it is not counted, as some file systems do not count inodes.
type Supply struct{ Free, Total uint64 }

// Disk is one look at the file system that holds a folder.
type Disk struct {
	Bytes, Inodes Supply
	// Err says why the folder cannot be used.
	Err error
}

// ReadDisk looks at dir's file system, and writes nothing to it.
func ReadDisk(ctx context.Context, dir string) Disk {
	usage, err := disk.UsageWithContext(ctx, dir)
	if err != nil {
		return Disk{Err: fmt.Errorf("cannot measure the disk of %s: %w", dir, err)}
	}
	d := Disk{
		Bytes:  Supply{Free: usage.Free, Total: usage.Total},
		Inodes: Supply{Free: usage.InodesFree, Total: usage.InodesTotal},
	}
	if err := unix.Access(dir, unix.W_OK); err != nil {
		d.Err = fmt.Errorf("cannot write in %s: %w", dir, err)
	}
	return d
}

// Package atomicfile replaces files so that a crash leaves the old content or
// the new.
package atomicfile

import (
	"errors"
	"os"
	"path/filepath"
)

// TempPattern matches the files that an interrupted Write leaves behind.
const TempPattern = "+new*"

// Write replaces the file at path with one that only its owner can read. A link
// at path is replaced, not followed.
func Write(path string, data []byte) error { return WriteAs(path, data, -1, -1) }

// WriteAs is Write for a file that belongs to another user.
func WriteAs(path string, data []byte, uid, gid int) error {
	return WriteWithMode(path, data, uid, gid, 0o600)
}

// WriteWithMode is WriteAs for a file with exactly this mode, whatever the umask.
func WriteWithMode(path string, data []byte, uid, gid int, mode os.FileMode) error {
	return write(path, data, uid, gid, mode, (*os.File).Sync)
}

// WriteScratch is WriteWithMode for a file that nobody reads after a crash of the
// machine. It does not wait for the disk.
func WriteScratch(path string, data []byte, uid, gid int, mode os.FileMode) error {
	return write(path, data, uid, gid, mode, func(*os.File) error { return nil })
}

func write(path string, data []byte, uid, gid int, mode os.FileMode, sync func(*os.File) error) error {
	f, err := os.CreateTemp(filepath.Dir(path), TempPattern)
	if err != nil {
		return failure(path, err)
	}
	_, err = f.Write(data)
	err = errors.Join(err, f.Chown(uid, gid), f.Chmod(mode), sync(f), f.Close())
	if err == nil {
		err = os.Rename(f.Name(), path)
	}
	if err != nil {
		_ = os.Remove(f.Name()) // The first error is the one to report.
		return failure(path, err)
	}
	return nil
}

// failure leaves out the temporary name, so that one cause has one message.
func failure(path string, err error) error {
	if inner, ok := errors.AsType[*os.PathError](err); ok {
		err = inner.Err
	} else if inner, ok := errors.AsType[*os.LinkError](err); ok {
		err = inner.Err
	}
	return &os.PathError{Op: "write", Path: path, Err: err}
}

package keyring

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"sync/atomic"
	"time"

	"github.com/dsfarm/dsfarm/internal/base/pace"
	"github.com/dsfarm/dsfarm/internal/spec/document"
	"github.com/dsfarm/dsfarm/internal/spec/manifest"
)

const readEvery = 2 * time.Second

// File is the keyring that a file holds. One that cannot be used trusts nobody, since
// emptying or deleting it is a way to take keys back. It is safe for concurrent use.
type File struct {
	path string
	last atomic.Pointer[reading]
}

type reading struct {
	data []byte
	keys Keyring
	err  error
}

// Open reads the file once.
func Open(path string) *File {
	f := &File{path: path}
	f.reread()
	return f
}

// Watch reads the file again and again until ctx ends, and calls changed when it differs.
func (f *File) Watch(ctx context.Context, changed func()) {
	for pace.Sleep(ctx, readEvery) == nil {
		if f.reread() {
			changed()
		}
	}
}

func (f *File) reread() (changed bool) {
	var next reading
	next.data, next.err = readFile(f.path)
	last := f.last.Load()
	if next.err == nil && last != nil && last.data != nil && bytes.Equal(next.data, last.data) {
		return false
	}
	if next.err == nil {
		next.keys, next.err = Parse(next.data)
	}
	f.last.Store(&next)
	return last == nil || next.err == nil || last.err == nil || next.err.Error() != last.err.Error()
}

func readFile(path string) ([]byte, error) {
	switch info, err := os.Stat(path); {
	case err != nil:
		return nil, errors.Unwrap(err)
	case !info.Mode().IsRegular():
		return nil, errors.New("it is not a file; name one that gpg --export has written")
	case info.Size() > document.MaxBytes:
		return nil, fmt.Errorf("it is over the limit of %d MiB; export only the keys that sign manifests", document.MaxBytes>>20)
	}
	return os.ReadFile(path)
}

// Keys returns what the file held when it was last read.
func (f *File) Keys() (Keyring, error) {
	last := f.last.Load()
	if last.err != nil {
		return Keyring{}, fmt.Errorf("the keyring %s cannot be used: %w", f.path, last.err)
	}
	return last.keys, nil
}

// Verify is Keyring.Verify, with the file's keys and the node's clock.
func (f *File) Verify(m *manifest.Manifest) (*manifest.Manifest, error) {
	keys, err := f.Keys()
	if err != nil {
		return nil, err
	}
	return keys.Verify(m, time.Now())
}

// Package secrets reads a pod's secrets, keeps the values that the pod was given,
// and hides them in text. No error of this package quotes a value.
package secrets

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"

	"github.com/dsfarm/dsfarm/internal/base/words"
	"github.com/dsfarm/dsfarm/internal/consul"
	"github.com/dsfarm/dsfarm/internal/spec/manifest"
)

// maxValueBytes is the limit on a value. It fits in a variable.
const maxValueBytes = 64 << 10

// Sources is the places that an agent reads from. The zero value reads only files.
type Sources struct {
	// Consul has no prefix, since a secret names a whole key.
	Consul *consul.Client
	Vault  *Vault
}

// Read returns the present values of all the secrets, or says which one cannot be read.
func (s Sources) Read(ctx context.Context, all []manifest.Secret) (Values, error) {
	values := Values{}
	for _, secret := range all {
		value, err := s.read(ctx, secret)
		if err != nil {
			return nil, err
		}
		values[secret.Name] = value
	}
	return values, nil
}

func (s Sources) read(ctx context.Context, secret manifest.Secret) ([]byte, error) {
	value, err := s.fetch(ctx, secret)
	switch {
	case err != nil:
	case len(value) == 0:
		// So is a file that is being written, or a key that was set from an unset variable.
		err = errors.New("it is empty; give it a value")
	case len(value) > maxValueBytes:
		err = fmt.Errorf("it is over the limit of %s; split it, or ship it as an artifact", words.Bytes(maxValueBytes))
	default:
		return value, nil
	}
	return nil, fmt.Errorf("cannot read the secret %s (%s: %.200q): %w", secret.Name, secret.Source, secret.Path, err)
}

func (s Sources) fetch(ctx context.Context, secret manifest.Secret) ([]byte, error) {
	switch {
	case secret.Source == manifest.FromFile:
		return readFile(secret.Path)
	case secret.Source == manifest.FromConsul && s.Consul != nil:
		entry, err := s.Consul.Get(ctx, secret.Path)
		if err == nil && !entry.Exists() {
			err = errors.New("there is no such key; write it, or correct the manifest")
		}
		return entry.Value, err
	case secret.Source == manifest.FromVault && s.Vault != nil:
		return s.Vault.read(ctx, secret.Path, secret.Field)
	}
	return nil, errors.New("this agent has no such source")
}

// readFile reads at most one byte past the limit, and never waits for a pipe's writer.
func readFile(path string) ([]byte, error) {
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, fmt.Errorf("%w; put a file there that the agent's user can read", errors.Unwrap(err))
	}
	defer func() { _ = f.Close() }()
	if info, err := f.Stat(); err != nil {
		return nil, err
	} else if !info.Mode().IsRegular() {
		return nil, errors.New("it is not a regular file; name one")
	}
	return io.ReadAll(io.LimitReader(f, maxValueBytes+1))
}

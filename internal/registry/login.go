package registry

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/docker/cli/cli/config"
	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// findLogin reads Docker's config.json afresh, so a changed login needs no restart. The
// library's own keychain misses the file when HOME is not set, as under systemd.
func findLogin(ctx context.Context, host string, patience time.Duration) (authn.Authenticator, error) {
	type result struct {
		login authn.Authenticator
		err   error
	}
	path := filepath.Join(cmp.Or(os.Getenv(config.EnvOverrideConfigDir), config.Dir()), config.ConfigFileName)
	// A credential helper cannot be interrupted.
	found := make(chan result, 1)
	go func() {
		login, err := readLogin(path, host)
		found <- result{login, err}
	}()
	select {
	case r := <-found:
		return r.login, r.err
	case <-time.After(patience):
		return nil, fmt.Errorf("the credential helper in %s gave no answer for %s; check that it works", path, patience)
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// readLogin passes on none of Docker's errors, which may quote the file or a helper's output.
func readLogin(path, host string) (authn.Authenticator, error) {
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return authn.Anonymous, nil
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read the logins: %w", err)
	}
	file, err := config.LoadFromReader(transform.NewReader(bytes.NewReader(text), unicode.BOMOverride(transform.Nop)))
	if err != nil {
		return nil, fmt.Errorf("%s is malformed; mend it, or have docker login write it again", path)
	}
	if host == name.DefaultRegistry {
		host = authn.DefaultAuthKey
	}
	found, err := file.GetAuthConfig(host)
	if err != nil {
		return nil, fmt.Errorf("the credential helper in %s failed; check that it is on PATH, and works", path)
	}
	login := authn.AuthConfig{Username: found.Username, Password: found.Password, IdentityToken: found.IdentityToken, RegistryToken: found.RegistryToken}
	if login == (authn.AuthConfig{}) {
		return authn.Anonymous, nil
	}
	return authn.FromConfig(login), nil
}

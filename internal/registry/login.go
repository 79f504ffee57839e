package registry

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
)

// findLogin reads Docker's config.json afresh, so a changed login needs no restart.
func findLogin(ctx context.Context, repository name.Repository, patience time.Duration) (authn.Authenticator, error) {
	// The library cannot interrupt a credential helper.
	found := make(chan authn.Authenticator, 1)
	go func() {
		defer close(found)
		// The error may quote the file, or a helper's output.
		if login, err := authn.DefaultKeychain.Resolve(repository); err == nil {
			found <- login
		}
	}()
	select {
	case login, ok := <-found:
		if !ok {
			return nil, errors.New("cannot get a login from Docker's config.json; check that it is readable and well formed, and that any credential helper in it works")
		}
		return login, nil
	case <-time.After(patience):
		return nil, fmt.Errorf("the credential helper in Docker's config.json gave no answer for %s; end it, and check that it works", patience)
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

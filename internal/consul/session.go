package consul

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/hashicorp/consul/api"

	"github.com/dsfarm/dsfarm/internal/base/pace"
	"github.com/dsfarm/dsfarm/internal/store/kv"
)

// SessionTTL is the shortest that Consul allows. A session that is not renewed
// ends after twice this.
const SessionTTL = 10 * time.Second

// ErrSessionLost means that Consul has ended a session and freed its locks.
var ErrSessionLost = errors.New("the Consul session has ended")

// CreateSession starts a session whose keys are deleted when it ends. It hangs
// on no health check, and has no lock delay: every write checks its lock.
func (c *Client) CreateSession(ctx context.Context, name string) (kv.Session, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	id, _, err := c.api.Session().CreateNoChecks(&api.SessionEntry{
		Name:      name,
		TTL:       SessionTTL.String(),
		Behavior:  api.SessionBehaviorDelete,
		LockDelay: time.Millisecond, // zero would mean 15 s
	}, new(api.WriteOptions).WithContext(ctx))
	if err != nil {
		return "", fmt.Errorf("create a session: %w", c.transportError(err))
	}
	return kv.Session(id), nil
}

// RenewSession restarts a session's timer, or returns ErrSessionLost.
func (c *Client) RenewSession(ctx context.Context, session kv.Session) error {
	ctx, cancel := context.WithTimeout(ctx, SessionTTL/2)
	defer cancel()
	entry, _, err := c.api.Session().Renew(string(session), new(api.WriteOptions).WithContext(ctx))
	switch {
	case err != nil:
		return fmt.Errorf("renew the session: %w", c.transportError(err))
	case entry == nil:
		return ErrSessionLost
	}
	return nil
}

// KeepSession renews a session until ctx ends or Consul says that the session
// has. It does not give up while Consul is away, since sessions outlive an
// outage of the servers. report is told how each attempt went.
func (c *Client) KeepSession(ctx context.Context, session kv.Session, report func(error)) error {
	for {
		if err := pace.Sleep(ctx, pace.Jitter(SessionTTL/3)); err != nil {
			return err
		}
		err := c.RenewSession(ctx, session)
		if errors.Is(err, ErrSessionLost) {
			return err
		}
		if ctx.Err() == nil {
			report(err)
		}
	}
}

// DestroySession ends a session, which deletes the keys that it holds.
func (c *Client) DestroySession(ctx context.Context, session kv.Session) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	if _, err := c.api.Session().Destroy(string(session), new(api.WriteOptions).WithContext(ctx)); err != nil {
		return fmt.Errorf("end the session: %w", c.transportError(err))
	}
	return nil
}

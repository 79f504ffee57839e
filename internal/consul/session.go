package consul

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"time"

	"github.com/dsfarm/dsfarm/internal/base/pace"
	"github.com/dsfarm/dsfarm/internal/store/kv"
)

// SessionTTL is the shortest that Consul allows, unless its session_ttl_min says
// otherwise. Client.SessionTTL gives the one in force.
const SessionTTL = 10 * time.Second

// renewTimeout leaves time for another attempt within the shortest TTL.
const renewTimeout = SessionTTL / 2

// ErrSessionLost means that Consul has ended a session and freed its locks.
var ErrSessionLost = errors.New("the Consul session has ended")

// SessionTTL returns the TTL of the session that the client last created or
// renewed, or the constant SessionTTL before that. A session that is not renewed
// ends after twice its TTL.
func (c *Client) SessionTTL() time.Duration {
	return cmp.Or(time.Duration(c.sessionTTL.Load()), SessionTTL)
}

// CreateSession starts a session whose keys are deleted when it ends. It hangs
// on no health check, and has no lock delay: every write checks its lock. Its TTL
// is SessionTTL, or the servers' minimum if that is longer.
func (c *Client) CreateSession(ctx context.Context, name string) (kv.Session, error) {
	session, ttl, err := c.createSession(ctx, name, SessionTTL)
	if err == nil {
		c.sessionTTL.Store(int64(ttl))
	}
	return session, err
}

// createSession also returns the TTL that the session got.
func (c *Client) createSession(ctx context.Context, name string, ttl time.Duration) (kv.Session, time.Duration, error) {
	session, err := c.askForSession(ctx, name, ttl)
	if minimum := demandedTTL(err); minimum > ttl {
		ttl = minimum
		session, err = c.askForSession(ctx, name, ttl)
	}
	if err != nil {
		return "", 0, fmt.Errorf("create a session: %w", err)
	}
	return session, ttl, nil
}

func (c *Client) askForSession(ctx context.Context, name string, ttl time.Duration) (kv.Session, error) {
	body, _ := json.Marshal(struct { // strings always encode
		Name, TTL, Behavior, LockDelay string
		NodeChecks                     []string
	}{Name: name, TTL: ttl.String(), Behavior: "delete", LockDelay: "1ms", NodeChecks: []string{}})
	r, err := c.sendSession(ctx, request{path: "create", body: body, timeout: requestTimeout})
	if err != nil {
		return "", err
	}
	var created struct{ ID kv.Session }
	if json.Unmarshal(r.body, &created) != nil || created.ID == "" {
		return "", c.notConsul("names no session")
	}
	return created.ID, nil
}

// ttlRange matches "Invalid Session TTL '10000000000', must be between [30s=24h0m0s]".
var ttlRange = regexp.MustCompile(`Invalid Session TTL.*\[([^=]+)=`)

// demandedTTL returns the minimum that a refusal names, or zero. Only the servers
// know it, and a client agent cannot be asked.
func demandedTTL(err error) time.Duration {
	refusal, ok := errors.AsType[*StatusError](err)
	if !ok {
		return 0
	}
	match := ttlRange.FindStringSubmatch(refusal.Text)
	if match == nil {
		return 0
	}
	minimum, _ := time.ParseDuration(match[1]) // zero if it is none
	return minimum
}

// RenewSession restarts a session's timer, or returns ErrSessionLost.
func (c *Client) RenewSession(ctx context.Context, session kv.Session) error {
	// The session may be one that an earlier process made.
	ttl, err := c.renewSession(ctx, session)
	if err == nil {
		c.sessionTTL.Store(int64(ttl))
	}
	return err
}

// renewSession returns the session's TTL.
func (c *Client) renewSession(ctx context.Context, session kv.Session) (time.Duration, error) {
	r, err := c.sendSession(ctx, request{path: "renew/" + string(session), alsoOK: http.StatusNotFound, timeout: renewTimeout})
	if err != nil {
		return 0, fmt.Errorf("renew the session: %w", err)
	}
	if r.status == http.StatusNotFound {
		return 0, ErrSessionLost
	}
	var renewed []struct{ TTL string }
	if json.Unmarshal(r.body, &renewed) != nil {
		return 0, fmt.Errorf("renew the session: %w", c.notConsul("is no list of sessions"))
	}
	if len(renewed) == 0 {
		return 0, ErrSessionLost
	}
	ttl, _ := time.ParseDuration(renewed[0].TTL) // zero if it has none
	return ttl, nil
}

// KeepSession renews a session until ctx ends or Consul says that the session
// has. It does not give up while Consul is away, since sessions outlive an
// outage of the servers. report is told how each attempt went.
func (c *Client) KeepSession(ctx context.Context, session kv.Session, report func(error)) error {
	var err error
	for pace.Sleep(ctx, pace.Jitter(renewalPause(c.SessionTTL(), err))) == nil {
		err = c.RenewSession(ctx, session)
		if errors.Is(err, ErrSessionLost) {
			return err
		}
		if ctx.Err() == nil {
			report(err)
		}
	}
	return ctx.Err()
}

// renewalPause is the wait after a renewal that ended with err. However long the
// TTL, one that failed is soon tried again, since it counts as an outage until then.
func renewalPause(ttl time.Duration, err error) time.Duration {
	if err != nil {
		return SessionTTL / 3
	}
	return ttl / 2
}

// DestroySession ends a session, which deletes the keys that it holds.
func (c *Client) DestroySession(ctx context.Context, session kv.Session) error {
	_, err := c.sendSession(ctx, request{path: "destroy/" + string(session), timeout: requestTimeout})
	if err != nil {
		return fmt.Errorf("end the session: %w", err)
	}
	return nil
}

// sendSession waits for no turn: a late renewal would cost every lock.
func (c *Client) sendSession(ctx context.Context, req request) (reply, error) {
	req.method, req.path = http.MethodPut, "/v1/session/"+req.path
	return c.send(ctx, req)
}

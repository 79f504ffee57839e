package consul

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/dsfarm/dsfarm/internal/store/kv"
)

// Trace is a session that holds no lock and is never destroyed. It tells later
// programs behind the same Consul agent that one like them was running lately.
type Trace struct {
	client  *Client
	name    string
	session kv.Session
}

// LeaveTrace starts a trace, which lasts for at least ttl from each renewal.
func (c *Client) LeaveTrace(ctx context.Context, name string, ttl time.Duration) (*Trace, error) {
	session, _, err := c.createSession(ctx, name, ttl)
	return &Trace{client: c, name: name, session: session}, err
}

// Renew restarts the trace's timer, or returns ErrSessionLost.
func (t *Trace) Renew(ctx context.Context) error {
	_, err := t.client.renewSession(ctx, t.session)
	return err
}

// Alone reports whether the Consul agent has no other trace of the same name.
func (t *Trace) Alone(ctx context.Context) (bool, error) {
	own, err := t.client.sessions(ctx, "info/"+string(t.session))
	if err != nil {
		return false, err
	}
	if len(own) == 0 {
		return false, ErrSessionLost
	}
	all, err := t.client.sessions(ctx, "node/"+own[0].Node)
	other := func(s sessionInfo) bool { return s.Name == t.name && s.ID != t.session }
	return err == nil && !slices.ContainsFunc(all, other), err
}

type sessionInfo struct {
	ID         kv.Session
	Name, Node string
}

func (c *Client) sessions(ctx context.Context, path string) (found []sessionInfo, err error) {
	r, err := c.send(ctx, request{method: http.MethodGet, path: "/v1/session/" + path, timeout: requestTimeout})
	if err == nil && json.Unmarshal(r.body, &found) != nil {
		err = c.notConsul("is no list of sessions")
	}
	if err != nil {
		return nil, fmt.Errorf("read sessions: %w", err)
	}
	return found, nil
}

package consul

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
)

// LocalMeta returns the node meta of the Consul agent that the client talks to. It
// needs no server, and fails if the token may not read it.
func (c *Client) LocalMeta(ctx context.Context) (map[string]string, error) {
	r, err := c.do(ctx, request{method: http.MethodGet, path: "/v1/agent/self", timeout: requestTimeout})
	if err != nil {
		return nil, fmt.Errorf("read the Consul agent's node meta: %w", err)
	}
	var self struct{ Meta map[string]string }
	if json.Unmarshal(r.body, &self) != nil || self.Meta == nil {
		return nil, c.notConsul("has no node meta")
	}
	return self.Meta, nil
}

// ConfirmNoLocalService fails unless the Consul agent has no service of a name. Unlike
// LocalServices, it also fails if the token may not read one.
func (c *Client) ConfirmNoLocalService(ctx context.Context, name string) error {
	r, err := c.do(ctx, request{method: http.MethodGet, path: "/v1/agent/health/service/name/" + name, alsoOK: http.StatusNotFound, timeout: requestTimeout})
	switch {
	case err != nil:
		return fmt.Errorf("look for a service on the Consul agent: %w", err)
	case r.status != http.StatusNotFound:
		return fmt.Errorf("the Consul agent has the service %q, though it did not list it", name)
	default:
		return nil
	}
}

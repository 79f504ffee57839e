package consul

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
)

// Datacenter returns the name of the datacenter that the client uses.
func (c *Client) Datacenter(ctx context.Context) (string, error) {
	if c.settings.Datacenter != "" {
		return c.settings.Datacenter, nil
	}
	names, err := c.Datacenters(ctx)
	if err != nil {
		return "", err
	}
	return names[0], nil
}

// Datacenters lists at least one, the nearest first, and those that are down too. It needs
// no permission.
func (c *Client) Datacenters(ctx context.Context) ([]string, error) {
	r, err := c.send(ctx, request{method: http.MethodGet, path: "/v1/catalog/datacenters", timeout: requestTimeout})
	if err != nil {
		return nil, fmt.Errorf("list the datacenters: %w", err)
	}
	var names []string
	if json.Unmarshal(r.body, &names) != nil || len(names) == 0 {
		return nil, c.notConsul("is not a list of datacenters")
	}
	return names, nil
}

// LimitConnections is for clients of several datacenters that share one Consul agent.
// Call it before the first request.
func (c *Client) LimitConnections(most int) { c.settings.Transport.MaxConnsPerHost = most }

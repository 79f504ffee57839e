package consul

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
)

// Datacenter returns the name of the datacenter that the client uses. It needs no
// permission: Consul lists all datacenters to anyone, the nearest first.
func (c *Client) Datacenter(ctx context.Context) (string, error) {
	if c.settings.Datacenter != "" {
		return c.settings.Datacenter, nil
	}
	r, err := c.send(ctx, request{method: http.MethodGet, path: "/v1/catalog/datacenters", timeout: requestTimeout})
	if err != nil {
		return "", fmt.Errorf("list the datacenters: %w", err)
	}
	var names []string
	if json.Unmarshal(r.body, &names) != nil || len(names) == 0 {
		return "", c.notConsul("is not a list of datacenters")
	}
	return names[0], nil
}

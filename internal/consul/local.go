package consul

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
)

// PodServiceMeta is a meta key of every service that dsfarm registers. Its value is the pod's id.
const PodServiceMeta = "dsfarm_pod"

// Service is one instance of a service on the Consul agent that the client talks to.
type Service struct {
	ID   string
	Name string `json:"Service"`
	// Address is empty for a service that is at its node's.
	Address string
	Port    int
	Tags    []string
	Meta    map[string]string
}

// LocalServices returns the Consul agent's own services, in the order of their ids.
// It needs no server. Those that the token may not read are left out, with no error.
func (c *Client) LocalServices(ctx context.Context) ([]Service, error) {
	r, err := c.do(ctx, request{method: http.MethodGet, path: "/v1/agent/services", timeout: requestTimeout})
	if err != nil {
		return nil, fmt.Errorf("list the Consul agent's services: %w", err)
	}
	var byID map[string]Service
	if json.Unmarshal(r.body, &byID) != nil || byID == nil {
		return nil, c.notConsul("is not a list of services")
	}
	return slices.SortedFunc(maps.Values(byID), func(a, b Service) int { return cmp.Compare(a.ID, b.ID) }), nil
}

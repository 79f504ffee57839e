package consul

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/hashicorp/consul/api"
)

// TTLCheck is a service's one check, which its owner keeps up to date.
type TTLCheck struct {
	Name, Notes string
	// TTL is how long a status lasts. The check is then critical.
	TTL time.Duration
	// ReapAfter is how long the check is critical before Consul deregisters the service.
	ReapAfter time.Duration
}

func checkStatus(passing bool) string {
	if passing {
		return api.HealthPassing
	}
	return api.HealthCritical
}

// RegisterService adds a service to the Consul agent, or replaces the one with its id.
// A check that exists keeps its status, whatever passing says.
func (c *Client) RegisterService(ctx context.Context, s Service, check TTLCheck, passing bool) error {
	err := c.putToAgent(ctx, "service/register", api.AgentServiceRegistration{
		ID: s.ID, Name: s.Name, Address: s.Address, Port: s.Port, Tags: s.Tags, Meta: s.Meta,
		Check: &api.AgentServiceCheck{
			CheckID: s.ID, Name: check.Name, Notes: check.Notes, Status: checkStatus(passing),
			TTL: check.TTL.String(), DeregisterCriticalServiceAfter: check.ReapAfter.String(),
		},
	})
	if err != nil {
		return fmt.Errorf("register the service: %w", err)
	}
	return nil
}

// UpdateService sets the status of a service's check, and starts its TTL afresh.
func (c *Client) UpdateService(ctx context.Context, id string, passing bool) error {
	if err := c.putToAgent(ctx, "check/update/"+id, struct{ Status string }{checkStatus(passing)}); err != nil {
		return fmt.Errorf("update the service's check: %w", err)
	}
	return nil
}

// DeregisterService removes a service and its check. One that does not exist is no error.
func (c *Client) DeregisterService(ctx context.Context, id string) error {
	err := c.putToAgent(ctx, "service/deregister/"+id, struct{}{})
	// The status for this is 500 or 404, by Consul's version.
	if refusal, ok := errors.AsType[*StatusError](err); err == nil || ok && strings.Contains(refusal.Text, "Unknown service") {
		return nil
	}
	return fmt.Errorf("deregister the service: %w", err)
}

func (c *Client) putToAgent(ctx context.Context, path string, value any) error {
	body, err := json.Marshal(value)
	if err == nil {
		_, err = c.do(ctx, request{method: http.MethodPut, path: "/v1/agent/" + path, body: body, timeout: requestTimeout})
	}
	return err
}

// TokenMark tells tokens apart, and gives none away. It is never zero.
type TokenMark [sha256.Size]byte

// TokenMark returns the mark of the token that the client now sends. A Consul agent
// writes a service to the catalog with the token that last registered it, so a
// service must be registered again once that is replaced.
func (c *Client) TokenMark() TokenMark { return sha256.Sum256([]byte(c.auth.currentToken())) }

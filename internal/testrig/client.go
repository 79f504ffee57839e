package testrig

import (
	"context"
	"testing"

	"github.com/dsfarm/dsfarm/internal/localconsul"
)

// ClientAgent is a real Consul client agent. The methods of Consul go through it,
// and Kill and Restart act on it alone.
type ClientAgent struct{ *Consul }

// StartClient starts a client agent that has joined the server.
func (c *Consul) StartClient(t testing.TB, options ...ConsulOption) *ClientAgent {
	t.Helper()
	return startClient(t, append([]ConsulOption{WithToken(c.token)}, options...), c.server)
}

// StartClient starts a client agent that has joined the cluster.
func (c *Cluster) StartClient(t testing.TB, options ...ConsulOption) *ClientAgent {
	t.Helper()
	return startClient(t, options, c.servers...)
}

// StartLoneClient starts a client agent that knows no server.
func StartLoneClient(t testing.TB) *ClientAgent {
	t.Helper()
	return startClient(t, nil)
}

func startClient(t testing.TB, options []ConsulOption, servers ...*localconsul.Server) *ClientAgent {
	t.Helper()
	cfg := newConfig(t, options)
	client, err := localconsul.StartClient(t.Context(), cfg, servers...)
	if err != nil {
		t.Fatal(err)
	}
	return &ClientAgent{ownConsul(t, client, cfg.Token)}
}

// Leave ends the agent with SIGTERM. Unlike Kill, that ends its sessions at once.
func (c *ClientAgent) Leave() { c.server.Terminate() }

// Heal is Restart for any goroutine. It needs a server that takes writes.
func (c *ClientAgent) Heal(ctx context.Context) error { return c.server.Restart(ctx) }

package testrig

import (
	"context"
	"strings"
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
	var client *localconsul.Server
	err := despiteACLRace(func() (err error) {
		client, err = localconsul.StartClient(t.Context(), cfg, servers...)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return &ClientAgent{ownConsul(t, client, cfg.Token)}
}

// despiteACLRace starts a client again if it met a race in Consul 1.7.3: with ACLs on,
// it can look for servers before it has a list of them, and panics.
func despiteACLRace(start func() error) (err error) {
	for range 5 {
		if err = start(); err == nil || !strings.Contains(err.Error(), "monitorACLMode") {
			break
		}
	}
	return err
}

// Restart starts the agent again at the same address, with its data.
func (c *ClientAgent) Restart() {
	c.t.Helper()
	c.check("restart", c.Addr, c.Heal(context.Background()))
}

// Leave ends the agent gracefully. Unlike Kill, that ends its sessions at once.
func (c *ClientAgent) Leave() {
	c.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), Deadline)
	defer cancel()
	c.check("leave", c.Addr, c.server.Leave(ctx))
}

// Heal is Restart for any goroutine. It needs a server that takes writes.
func (c *ClientAgent) Heal(ctx context.Context) error {
	return despiteACLRace(func() error { return c.server.Restart(ctx) })
}

// Reload replaces the settings that WithConfig gave the agent, without a restart.
func (c *ClientAgent) Reload(json string) {
	c.t.Helper()
	c.check("reload", c.Addr, c.server.Reload(context.Background(), json))
}

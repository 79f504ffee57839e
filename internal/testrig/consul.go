package testrig

import (
	"bytes"
	"context"
	"net/http"
	"os/exec"
	"strings"
	"testing"

	"github.com/hashicorp/consul/api"

	"github.com/dsfarm/dsfarm/internal/localconsul"
)

// Consul is a real Consul server that belongs to one test.
type Consul struct {
	// Addr is the host and port of the HTTP API.
	Addr string
	// Client reaches the server directly, with the management token if there is one.
	Client *api.Client

	t      testing.TB
	server *localconsul.Server
	token  string
}

// ConsulOption changes how StartConsul configures the server.
type ConsulOption func(*localconsul.Config)

// OnDisk makes the data survive Restart, at the cost of a second or two a start.
func OnDisk() ConsulOption { return func(c *localconsul.Config) { c.OnDisk = true } }

// WithConfig adds a JSON object of Consul settings, such as {"session_ttl_min": "1s"}.
func WithConfig(json string) ConsulOption { return func(c *localconsul.Config) { c.Extra = json } }

// WithToken names the management token of a server whose WithConfig turns ACLs on.
func WithToken(token string) ConsulOption { return func(c *localconsul.Config) { c.Token = token } }

// StartConsul starts an empty server, in memory unless an option says otherwise.
func StartConsul(t testing.TB, options ...ConsulOption) *Consul {
	t.Helper()
	cfg := newConfig(t, options)
	server, err := localconsul.Start(t.Context(), cfg)
	if err != nil {
		t.Fatal(err)
	}
	return ownConsul(t, server, cfg.Token)
}

func newConfig(t testing.TB, options []ConsulOption) localconsul.Config {
	t.Helper()
	cfg := localconsul.Config{Binary: ConsulBinary(t), Dir: t.TempDir()}
	for _, option := range options {
		option(&cfg)
	}
	return cfg
}

// ownConsul makes a running server end with the test.
func ownConsul(t testing.TB, server *localconsul.Server, token string) *Consul {
	t.Helper()
	t.Cleanup(func() {
		server.Kill()
		server.Stop()
		if t.Failed() {
			t.Logf("Consul's log ends:\n%s", server.LogTail())
		}
	})
	return &Consul{Addr: server.Addr(), Client: newClient(t, server.Addr(), token), t: t, server: server, token: token}
}

func newClient(t testing.TB, addr, token string) *api.Client {
	t.Helper()
	transport := &http.Transport{MaxIdleConnsPerHost: 16}
	t.Cleanup(transport.CloseIdleConnections)
	client, err := api.NewClient(&api.Config{Address: addr, Scheme: "http", Token: token, HttpClient: &http.Client{Transport: transport}})
	if err != nil {
		t.Fatalf("make a Consul client: %v", err)
	}
	return client
}

// Pid returns the id of the server's process.
func (c *Consul) Pid() int { return c.server.Pid() }

// Kill ends the server as a crash would. Restart brings it back.
func (c *Consul) Kill() { c.server.Kill() }

// Restart starts the server again at the same address, empty unless it is OnDisk.
func (c *Consul) Restart() {
	c.t.Helper()
	c.check("restart", c.Addr, c.server.Restart(context.Background()))
}

// Env returns a whole environment for a command: this process's, with the
// CONSUL_ variables pointing at this server alone.
func (c *Consul) Env() []string { return envFor(c.Addr, c.token) }

func envFor(addr, token string) []string {
	env := append(localconsul.CleanEnv(), "CONSUL_HTTP_ADDR="+addr)
	if token != "" {
		env = append(env, "CONSUL_HTTP_TOKEN="+token)
	}
	return env
}

// CLI runs the real consul command against the server, and returns its standard output.
func (c *Consul) CLI(args ...string) string {
	c.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), Deadline)
	defer cancel()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, ConsulBinary(c.t), args...)
	cmd.Env, cmd.Stderr = c.Env(), &stderr
	stdout, err := cmd.Output()
	if err != nil {
		c.t.Fatalf("consul %s: %v\n%s%s", strings.Join(args, " "), err, stdout, &stderr)
	}
	return string(stdout)
}

// Put sets a key.
func (c *Consul) Put(key, value string) {
	c.t.Helper()
	_, err := c.Client.KV().Put(&api.KVPair{Key: key, Value: []byte(value)}, nil)
	c.check("put", key, err)
}

// Get returns a key's value, and whether the key exists.
func (c *Consul) Get(key string) (value string, ok bool) {
	c.t.Helper()
	pair := c.pair(key)
	if pair == nil {
		return "", false
	}
	return string(pair.Value), true
}

// Index returns a key's ModifyIndex, or 0 if the key does not exist.
func (c *Consul) Index(key string) uint64 {
	c.t.Helper()
	pair := c.pair(key)
	if pair == nil {
		return 0
	}
	return pair.ModifyIndex
}

// Delete deletes one key.
func (c *Consul) Delete(key string) {
	c.t.Helper()
	_, err := c.Client.KV().Delete(key, nil)
	c.check("delete", key, err)
}

// DeleteTree deletes every key that starts with prefix.
func (c *Consul) DeleteTree(prefix string) {
	c.t.Helper()
	_, err := c.Client.KV().DeleteTree(prefix, nil)
	c.check("delete tree", prefix, err)
}

// Keys returns the whole names, sorted, of the keys that start with prefix.
func (c *Consul) Keys(prefix string) []string {
	c.t.Helper()
	keys, _, err := c.Client.KV().Keys(prefix, "", nil)
	c.check("list", prefix, err)
	return keys
}

// Snapshot returns the ModifyIndex of each key that starts with prefix.
func (c *Consul) Snapshot(prefix string) map[string]uint64 {
	c.t.Helper()
	pairs, _, err := c.Client.KV().List(prefix, nil)
	c.check("list", prefix, err)
	indexes := make(map[string]uint64, len(pairs))
	for _, pair := range pairs {
		indexes[pair.Key] = pair.ModifyIndex
	}
	return indexes
}

func (c *Consul) pair(key string) *api.KVPair {
	c.t.Helper()
	pair, _, err := c.Client.KV().Get(key, nil)
	c.check("get", key, err)
	return pair
}

func (c *Consul) check(verb, object string, err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatalf("Consul: %s %s: %v", verb, object, err)
	}
}

package testrig

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/hashicorp/consul/api"
	"golang.org/x/sync/errgroup"

	"github.com/dsfarm/dsfarm/internal/localconsul"
)

// ClusterSize is the number of servers in a Cluster.
const ClusterSize = 3

// Cluster is three real Consul servers on disk. Its methods return their
// errors, so any goroutine can call them.
type Cluster struct {
	// Client reaches a server that runs.
	Client *api.Client

	servers   []*localconsul.Server
	down      [ClusterSize]atomic.Bool
	transport *http.Transport
}

// StartCluster starts an empty cluster, with its data and logs under dir.
func StartCluster(t testing.TB, dir string) *Cluster {
	t.Helper()
	servers, err := localconsul.StartCluster(t.Context(), ConsulBinary(t), dir, ClusterSize)
	if err != nil {
		t.Fatal(err)
	}
	c := &Cluster{servers: servers, transport: &http.Transport{DisableCompression: true, MaxIdleConnsPerHost: 64}}
	t.Cleanup(func() {
		for _, server := range servers {
			server.Kill()
			server.Stop()
		}
		c.transport.CloseIdleConnections()
	})
	c.Client, err = api.NewClient(&api.Config{Address: servers[0].Addr(), Scheme: "http", HttpClient: &http.Client{Transport: c, Timeout: Deadline}})
	if err != nil {
		t.Fatal(err)
	}
	return c
}

// RoundTrip sends a request to the first server that runs, whatever host it names.
func (c *Cluster) RoundTrip(r *http.Request) (*http.Response, error) {
	for i, server := range c.servers {
		if !c.down[i].Load() {
			r = r.Clone(r.Context())
			r.URL.Host, r.Host = server.Addr(), ""
			return c.transport.RoundTrip(r)
		}
	}
	return nil, errors.New("every Consul server is down")
}

// Leader returns the number, from 0, of the server that leads.
func (c *Cluster) Leader() (int, error) {
	addr, err := c.Client.Status().Leader()
	if err != nil {
		return 0, err
	}
	i := slices.IndexFunc(c.servers, func(s *localconsul.Server) bool { return s.RaftAddr() == addr })
	if i < 0 {
		return 0, fmt.Errorf("the leader is %q", addr)
	}
	return i, nil
}

// Kill ends a server as a crash would.
func (c *Cluster) Kill(i int) {
	c.down[i].Store(true)
	c.servers[i].Kill()
}

// Heal restarts the killed servers, and waits until they take writes.
func (c *Cluster) Heal(ctx context.Context) error {
	var group errgroup.Group
	for i, server := range c.servers {
		if c.down[i].Load() {
			group.Go(func() error {
				err := server.Restart(ctx)
				c.down[i].Store(err != nil)
				return err
			})
		}
	}
	return group.Wait()
}

// StartProxy starts a proxy in front of the cluster. Its requests go to via,
// which is the cluster or something that wraps it.
func (c *Cluster) StartProxy(t testing.TB, via http.RoundTripper) *Proxy {
	t.Helper()
	return startProxy(t, &Consul{Addr: c.servers[0].Addr()}, via)
}

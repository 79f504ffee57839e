package testrig

import (
	"fmt"
	"slices"
	"syscall"
	"testing"

	"github.com/hashicorp/consul/api"
	"github.com/shirou/gopsutil/v4/process"

	"github.com/dsfarm/dsfarm/internal/localconsul"
)

// Federation is some real datacenters of one server each.
type Federation struct {
	// Servers has each datacenter's server, by the datacenter's name.
	Servers map[string]*Consul
	// Client is a client agent of the first datacenter.
	Client *ClientAgent
}

// StartFederation starts empty datacenters, and returns once its client reaches each.
func StartFederation(t testing.TB, names ...string) *Federation {
	t.Helper()
	f := &Federation{Servers: map[string]*Consul{}}
	var started []*localconsul.Datacenter
	for _, name := range names {
		datacenter, err := localconsul.StartDatacenter(t.Context(), newConfig(t, nil), name, started...)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(datacenter.Stop)
		started, f.Servers[name] = append(started, datacenter), ownConsul(t, datacenter.Server, "")
	}
	f.Client = f.Servers[names[0]].StartClient(t, WithConfig(fmt.Sprintf(`{"datacenter": %q}`, names[0])))
	for _, name := range names {
		EventuallyNil(t, "a way to the datacenter "+name, func() error {
			_, _, err := f.Client.Client.KV().Get("probe", &api.QueryOptions{Datacenter: name})
			return err
		})
	}
	return f
}

// Freeze stops the server with SIGSTOP: its connections stay open, and nothing answers.
func (c *Consul) Freeze() {
	c.t.Helper()
	c.check("freeze", c.Addr, syscall.Kill(c.Pid(), syscall.SIGSTOP))
	Eventually(c.t, "Consul to stop", func() bool {
		states, err := (&process.Process{Pid: int32(c.Pid())}).Status()
		return err == nil && slices.Contains(states, process.Stop)
	})
}

// Thaw lets a frozen server go on.
func (c *Consul) Thaw() {
	c.t.Helper()
	c.check("thaw", c.Addr, syscall.Kill(c.Pid(), syscall.SIGCONT))
}

package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
)

// nomadConfig keeps Nomad on loopback, and from looking for updates, clouds,
// Docker, Vault, or any Consul but the rig's.
const nomadConfig = `disable_update_check = true
log_level = "warn"
bind_addr = "127.0.0.1"
ports {
  http = %d
  rpc  = %d
  serf = %d
}
consul {
  address          = %q
  auto_advertise   = false
  server_auto_join = false
  client_auto_join = false
}
client {
  cpu_total_compute = 4000
  network_interface = "lo"
  options = {
    "fingerprint.denylist" = "env_aws,env_gce,env_azure,env_digitalocean,consul,vault"
    "driver.allowlist"     = "raw_exec"
  }
}
plugin "raw_exec" {
  config {
    enabled    = true
    no_cgroups = true
  }
}
`

// nomadJob is a system job, which is Nomad's daemon set, with no delay before a restart.
const nomadJob = `{"Job": {"ID": %[1]q, "Type": "system", "Datacenters": ["dc1"], "TaskGroups": [{
  "Name": %[1]q,
  "RestartPolicy": {"Attempts": 100, "Delay": 0, "Mode": "delay"},
  "Tasks": [{"Name": "main", "Driver": "raw_exec", "Config": {"command": %[2]q, "args": %[3]s}, "Resources": {"CPU": 20, "MemoryMB": 16}}]
}]}}`

// startNomad runs a server and a client in one process, with their state in memory.
func (r *rig) startNomad(ctx context.Context) (*nodeHost, error) {
	addresses, err := freeAddresses(3)
	if err != nil {
		return nil, err
	}
	program, err := r.stage.ownCopy(ctx, r.nomad, "nomad")
	if err != nil {
		return nil, err
	}
	path := filepath.Join(r.stage.dir, "nomad.hcl")
	config := fmt.Appendf(nil, nomadConfig, addresses[0].Port, addresses[1].Port, addresses[2].Port, r.server.Addr())
	if err := errors.Join(os.WriteFile(path, config, 0o644), os.Chmod(path, 0o644)); err != nil {
		return nil, err
	}
	head, err := r.stage.startFamily(filepath.Join(r.stage.dir, "n"), program, "agent", "-dev", "-config", path)
	if err != nil {
		return nil, err
	}
	api := newStore(addresses[0].String()) // Nomad's API has the manners of Consul's.
	r.stage.cleanups = append(r.stage.cleanups, api.client.CloseIdleConnections)
	err = until(ctx, "Nomad's node", func(ctx context.Context) error {
		type node struct {
			Status  string
			Drivers map[string]struct{ Healthy bool }
		}
		nodes, _, err := query[[]node](ctx, api, http.MethodGet, "nodes", nil)
		if err == nil && (len(nodes) != 1 || nodes[0].Status != "ready" || !nodes[0].Drivers["raw_exec"].Healthy) {
			err = fmt.Errorf("the nodes are %+v", nodes)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return r.stage.newHost("nomad", head, func(name string, command []string) func(context.Context) error {
		job := fmt.Appendf(nil, nomadJob, name, command[0], compact(command[1:]))
		return func(ctx context.Context) error {
			_, err := api.call(ctx, http.MethodPut, "jobs", job, io.Discard)
			return err
		}
	})
}

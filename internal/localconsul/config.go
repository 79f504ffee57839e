package localconsul

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// Config describes one server.
type Config struct {
	// Binary is the path of the consul program.
	Binary string
	// Dir holds the server's configuration, log and data. The caller removes it.
	Dir string
	// HTTPPort is the API's port. Zero means any free one.
	HTTPPort int
	// OnDisk keeps the data in Dir, so that it survives Restart. Such a server
	// takes a second or two to elect itself; one in memory does so at once.
	OnDisk bool
	// Extra is a JSON object of Consul settings, which override this package's.
	Extra string
	// Token is for the readiness check, when Extra turns ACLs on.
	Token string

	// client makes it a client agent, of the servers whose gossip addresses are in join.
	client bool
	join   []string
}

func (c Config) validate() error {
	switch {
	case c.Binary == "":
		return errors.New("no Consul binary was given")
	case c.Dir == "":
		return errors.New("no folder was given for Consul's files")
	case c.HTTPPort < 0 || c.HTTPPort > 65535:
		return fmt.Errorf("port %d is out of range: use 1 to 65535, or 0 for any free port", c.HTTPPort)
	case c.Extra != "" && !json.Valid([]byte(c.Extra)):
		return errors.New("the extra Consul configuration is not valid JSON")
	}
	return nil
}

type version struct{ major, minor int }

func readVersion(ctx context.Context, binary string) (version, error) {
	output, err := exec.CommandContext(ctx, binary, "version").Output()
	if err != nil {
		return version{}, fmt.Errorf("run %s version: %w", binary, errors.Join(ctx.Err(), err))
	}
	var v version
	if _, err := fmt.Sscanf(strings.Replace(string(output), " v", " ", 1), "Consul %d.%d", &v.major, &v.minor); err != nil {
		return version{}, fmt.Errorf("%s does not look like Consul: its version is %.80q", binary, output)
	}
	if !v.atLeast(1, 7) {
		return version{}, fmt.Errorf("%s is Consul %d.%d: use 1.7.3 or later", binary, v.major, v.minor)
	}
	return v, nil
}

func (v version) atLeast(major, minor int) bool {
	return v.major > major || (v.major == major && v.minor >= minor)
}

// settings is Consul's configuration file. Consul refuses keys that it does
// not know, so those of later versions are left out unless set.
type settings struct {
	Server             bool           `json:"server"`
	Bootstrap          bool           `json:"bootstrap,omitempty"`
	NodeName           string         `json:"node_name"`
	DataDir            string         `json:"data_dir,omitempty"`
	BindAddr           string         `json:"bind_addr"`
	ClientAddr         string         `json:"client_addr"`
	Ports              map[string]int `json:"ports"`
	LogLevel           string         `json:"log_level"`
	DisableUpdateCheck bool           `json:"disable_update_check"`
	Performance        map[string]int `json:"performance"`
	Connect            feature        `json:"connect"`
	Peering            *feature       `json:"peering,omitempty"`
	RetryJoin          []string       `json:"retry_join,omitempty"`
	RetryInterval      string         `json:"retry_interval,omitempty"`
}

type feature struct {
	Enabled bool `json:"enabled"`
}

func settingsFor(cfg Config, p ports, v version) settings {
	const off = -1
	s := settings{
		Server:     true,
		NodeName:   "dsfarm-consul",
		BindAddr:   loopback,
		ClientAddr: loopback,
		Ports: map[string]int{
			"http": p.http, "server": p.rpc, "serf_lan": p.serf,
			"serf_wan": off, "dns": off, "grpc": off,
		},
		LogLevel:           "warn",
		DisableUpdateCheck: true,
		Performance:        map[string]int{"raft_multiplier": 1},
	}
	if cfg.OnDisk {
		s.Bootstrap = true
		s.DataDir = filepath.Join(cfg.Dir, "data")
	}
	if v.atLeast(1, 14) {
		// These servers would all listen on 8503, for peering.
		s.Ports["grpc_tls"] = off
		s.Peering = &feature{}
	}
	if cfg.client {
		return s.forClient(cfg, p)
	}
	return s
}

const extraName = "extra.json"

// writeConfig writes the configuration files, and returns the arguments that start the server.
func writeConfig(cfg Config, p ports, v version) ([]string, error) {
	base, err := json.MarshalIndent(settingsFor(cfg, p, v), "", "  ")
	if err != nil {
		return nil, err
	}
	basePath, extraPath := filepath.Join(cfg.Dir, "consul.json"), filepath.Join(cfg.Dir, extraName)
	if err := os.MkdirAll(cfg.Dir, 0o700); err != nil {
		return nil, err
	}
	if err := os.WriteFile(basePath, base, 0o600); err != nil {
		return nil, err
	}
	args := []string{"agent", "-config-file", basePath}
	if cfg.Extra != "" {
		if err := os.WriteFile(extraPath, []byte(cfg.Extra), 0o600); err != nil {
			return nil, err
		}
		args = append(args, "-config-file", extraPath)
	}
	if !cfg.OnDisk {
		args = append(args, "-dev")
	}
	return args, nil
}

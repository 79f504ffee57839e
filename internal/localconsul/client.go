package localconsul

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
)

// StartClient starts a client agent that joins servers, and returns once it takes
// writes and creates sessions; so does its Restart. With no servers it joins
// nothing, and is ready as soon as it answers. A client is always on disk.
func StartClient(ctx context.Context, cfg Config, servers ...*Server) (*Server, error) {
	cfg.OnDisk, cfg.client = true, true
	for _, server := range servers {
		cfg.join = append(cfg.join, address(server.ports.serf))
	}
	return Start(ctx, cfg)
}

// clientName is unique among the agents that run, as their ports are.
func clientName(p ports) string { return fmt.Sprint("dsfarm-client-", p.serf) }

func (s settings) forClient(cfg Config, p ports) settings {
	s.Server, s.Bootstrap = false, false
	s.NodeName = clientName(p)
	s.RetryJoin, s.RetryInterval = cfg.join, "200ms"
	return s
}

// checkClientIdentity asks only what a client can answer without a server.
func (s *Server) checkClientIdentity(ctx context.Context) error {
	var self struct{ Config struct{ NodeName string } }
	if err := s.call(ctx, http.MethodGet, "agent/self", &self); err != nil {
		return err
	}
	if self.Config.NodeName != clientName(s.ports) {
		return fmt.Errorf("the agent at %s is another one, named %q", s.Addr(), self.Config.NodeName)
	}
	return nil
}

// Leave ends a client agent as consul leave does. Its ports stay reserved, as after Kill.
// SIGTERM means the same, but on a busy machine Consul 1.7.3 can log the first one and carry on.
func (s *Server) Leave(ctx context.Context) error {
	defer s.process().Stop(stopGrace)
	return s.call(ctx, http.MethodPut, "agent/leave", nil)
}

// Reload replaces the Extra of an agent that was started with one, as consul reload does.
func (s *Server) Reload(ctx context.Context, extra string) error {
	if err := os.WriteFile(filepath.Join(s.cfg.Dir, extraName), []byte(extra), 0o600); err != nil {
		return err
	}
	return s.call(ctx, http.MethodPut, "agent/reload", nil)
}

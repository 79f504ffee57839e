// Package localconsul finds or fetches Consul, and runs it as a child process on
// loopback only, for the demo and for tests.
package localconsul

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/dsfarm/dsfarm/internal/localconsul/child"
)

const (
	stopGrace    = 5 * time.Second
	logTailLines = 20
)

// Server is a Consul server, or a client agent, with fixed ports. It is safe for concurrent use.
type Server struct {
	cfg   Config
	ports ports
	args  []string

	mu          sync.Mutex
	reservation net.Listener // reserves the ports; nil after Stop
	proc        *child.Process
}

// Start starts a server, and returns once it takes writes and creates sessions.
// ctx bounds only the start: the server runs until Stop.
func Start(ctx context.Context, cfg Config) (*Server, error) {
	if err := cfg.validate(); err != nil {
		return nil, err
	}
	v, err := readVersion(ctx, cfg.Binary)
	if err != nil {
		return nil, err
	}
	s := &Server{cfg: cfg}
	s.ports, s.reservation, err = choosePorts(cfg.HTTPPort)
	if err != nil {
		return nil, err
	}
	s.args, err = writeConfig(cfg, s.ports, v)
	if err == nil {
		err = s.launch(ctx)
	}
	if err != nil {
		_ = s.reservation.Close()
		return nil, fmt.Errorf("start Consul: %w", err)
	}
	return s, nil
}

// Addr returns the host and port of the HTTP API.
func (s *Server) Addr() string { return address(s.ports.http) }

// Pid returns the id of the server's latest process.
func (s *Server) Pid() int { return s.process().Pid() }

// Done is closed when the server's latest process ends, for whatever reason.
// Call it again after Restart.
func (s *Server) Done() <-chan struct{} { return s.process().Done() }

// Kill ends the server as a crash would. Its ports stay reserved for Restart, until Stop.
func (s *Server) Kill() { s.process().Kill() }

// Stop ends the server, waits for that, and gives up its ports. A second call does nothing.
func (s *Server) Stop() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.proc.Stop(stopGrace)
	if s.reservation != nil {
		_ = s.reservation.Close()
		s.reservation = nil
	}
}

// Restart ends the server if it runs, and starts it again on the same ports.
// A server on disk keeps its data; one in memory comes back empty.
func (s *Server) Restart(ctx context.Context) (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.proc.Stop(stopGrace)
	if s.reservation == nil {
		s.reservation, err = listen(s.ports.reservation)
	}
	if err == nil {
		err = s.launch(ctx)
	}
	if err != nil {
		return fmt.Errorf("restart Consul: %w", err)
	}
	return nil
}

// LogTail returns the last lines that the server printed.
func (s *Server) LogTail() string {
	log, err := os.ReadFile(s.logPath())
	if err != nil {
		return err.Error()
	}
	lines := strings.Split(strings.TrimSpace(string(log)), "\n")
	return strings.Join(lines[max(0, len(lines)-logTailLines):], "\n")
}

func (s *Server) logPath() string { return filepath.Join(s.cfg.Dir, "consul.log") }

func (s *Server) process() *child.Process {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.proc
}

// launch leaves no process behind when it fails.
func (s *Server) launch(ctx context.Context) error {
	if err := s.ports.awaitFree(ctx); err != nil {
		return err
	}
	log, err := os.OpenFile(s.logPath(), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer func() { _ = log.Close() }()
	cmd := exec.Command(s.cfg.Binary, s.args...)
	cmd.Env = CleanEnv()
	cmd.Stdout, cmd.Stderr = log, log
	proc, err := child.Start(cmd)
	if err != nil {
		return err
	}
	if err := s.awaitReady(ctx, proc); err != nil {
		proc.Kill()
		if ctx.Err() != nil {
			return err
		}
		// A port can be taken between our check and Consul's bind.
		return errors.Join(s.ports.checkFree(), fmt.Errorf("%w; its log ends:\n%s", err, s.LogTail()))
	}
	s.proc = proc
	return nil
}

// CleanEnv returns this process's environment without the CONSUL_ variables,
// which may hold the address and the token of a real cluster.
func CleanEnv() []string {
	return slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "CONSUL_") })
}

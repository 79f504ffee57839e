package localconsul

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"time"

	"github.com/dsfarm/dsfarm/internal/localconsul/child"
)

const (
	startTimeout = time.Minute
	probeTimeout = 2 * time.Second
	probePause   = 10 * time.Millisecond
)

func (s *Server) awaitReady(ctx context.Context, proc *child.Process) error {
	deadline := time.After(startTimeout)
	for {
		err := s.probe(ctx)
		if err == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-proc.Done():
			return fmt.Errorf("the server ended (%s)", proc.State())
		case <-deadline:
			return fmt.Errorf("the server was not ready after %s: %w", startTimeout, err)
		case <-time.After(probePause):
		}
	}
}

// probe checks that the server works, and leaves nothing in its store.
func (s *Server) probe(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()

	// If another Consul won a race for the HTTP port, it must get no write from us.
	if err := s.checkIdentity(ctx); err != nil {
		return err
	}
	if s.cfg.client && len(s.cfg.join) == 0 {
		return nil
	}
	// Deleting an absent key goes through Raft like any write.
	var done bool
	if err := s.call(ctx, http.MethodDelete, "kv/consulproc-probe", &done); err != nil {
		return err
	}
	// A session needs the node's registration, which follows the election.
	var session struct{ ID string }
	if err := s.call(ctx, http.MethodPut, "session/create", &session); err != nil {
		return err
	}
	return s.call(ctx, http.MethodPut, "session/destroy/"+session.ID, &done)
}

func (s *Server) checkIdentity(ctx context.Context) error {
	if s.cfg.client {
		return s.checkClientIdentity(ctx)
	}
	var peers []string
	if err := s.call(ctx, http.MethodGet, "status/peers", &peers); err != nil {
		return err
	}
	if !slices.Contains(peers, address(s.ports.rpc)) {
		return fmt.Errorf("the server at %s has peers %q, and is not among them", s.Addr(), peers)
	}
	return nil
}

// call avoids Consul's client, which would take a token and TLS settings from the environment.
func (s *Server) call(ctx context.Context, method, path string, reply any) error {
	req, err := http.NewRequestWithContext(ctx, method, "http://"+s.Addr()+"/v1/"+path, nil)
	if err != nil {
		return err
	}
	req.Close = true
	req.Header.Set("X-Consul-Token", s.cfg.Token)
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		body, _ := io.ReadAll(io.LimitReader(resp.Body, 1024))
		return fmt.Errorf("%s %s: %s: %q", method, path, resp.Status, body)
	}
	if reply == nil {
		return nil
	}
	return json.NewDecoder(resp.Body).Decode(reply)
}

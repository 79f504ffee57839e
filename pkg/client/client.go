// Package client changes and follows a dsfarm fleet from Go. It runs the code of the
// dsfarm command, with the same checks, refusals and record of who changed what.
package client

import (
	"errors"
	"fmt"

	"github.com/dsfarm/dsfarm/internal/admin"
	"github.com/dsfarm/dsfarm/internal/admin/wait"
	"github.com/dsfarm/dsfarm/internal/consul"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// The errors that a caller may want to tell apart, with errors.Is.
var (
	// ErrNotFound means that a named set or node does not exist.
	ErrNotFound = errors.New("not found")
	// ErrRefused means that a safety check turned a change down, and nothing was written.
	ErrRefused = errors.New("refused")
	// ErrStuck means that a rollout cannot go on without a person.
	ErrStuck = errors.New("stuck")
)

// Config says how to reach a fleet. TLS, and each empty field but Prefix, come from
// the CONSUL_* variables that Consul's own command reads.
type Config struct {
	// Address is Consul's, as in localhost:8500 or https://consul.example:8501.
	Address    string
	Token      string
	Datacenter string
	// Prefix is the folder in Consul KV that holds every key.
	Prefix string
}

// Client talks to one fleet. It is safe for concurrent use.
type Client struct{ consul *consul.Client }

// New checks the settings and returns a client. It makes no request.
func New(cfg Config) (*Client, error) {
	prefix, err := keys.ParsePrefix(cfg.Prefix)
	if err != nil {
		return nil, err
	}
	c, err := consul.New(consul.Config{Address: cfg.Address, Token: cfg.Token, Datacenter: cfg.Datacenter, Prefix: prefix})
	if err != nil {
		return nil, err
	}
	return &Client{consul: c}, nil
}

// Close ends the client's idle connections.
func (c *Client) Close() { c.consul.Close() }

func checkSet(set types.SetRef) error {
	if set.Kind != types.DaemonSet && set.Kind != types.ReplicationController {
		return fmt.Errorf("the kind of set %q is %q; use types.DaemonSet or types.ReplicationController", set.ID, set.Kind)
	}
	if err := types.CheckName(set.ID); err != nil {
		return fmt.Errorf("the set's id: %w", err)
	}
	return nil
}

// classified makes an error match one of this package's, if one fits.
func classified(err error) error {
	switch {
	case is[admin.Refusal](err):
		return fmt.Errorf("%w: %w", ErrRefused, err)
	case is[admin.NoSuchSet](err) || is[admin.NoSuchNode](err) || errors.Is(err, wait.ErrNoSet):
		return fmt.Errorf("%w: %w", ErrNotFound, err)
	case errors.Is(err, wait.ErrStuck):
		return fmt.Errorf("%w: %w", ErrStuck, err)
	default:
		return err
	}
}

func is[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}

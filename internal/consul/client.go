// Package consul is dsfarm's one way to Consul: reads, transactions and
// sessions, each with a deadline, under one key prefix.
//
// Settings come from Consul's own client. Requests use its HTTP client directly,
// because the library drops the status code of a transaction or a renewal, takes
// any 404 for a missing key, and decodes every value of a list whether or not it
// changed.
package consul

import (
	"cmp"
	"fmt"
	"net/http"
	"os"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/hashicorp/consul/api"
	"golang.org/x/sync/semaphore"

	"github.com/dsfarm/dsfarm/internal/store/keys"
)

// requestTimeout bounds a request that does not block. Consul itself answers
// "No cluster leader" after 7 s.
const requestTimeout = 15 * time.Second

// Config says how to reach Consul. Empty fields fall back to the CONSUL_*
// variables that Consul's own command reads.
type Config struct {
	Address       string
	Token         string
	TokenFile     string
	CAFile        string
	CAPath        string
	ClientCert    string
	ClientKey     string
	TLSServerName string
	Datacenter    string
	Prefix        keys.Prefix
	// Observe, if set, is told of every read and transaction.
	Observe func(Call)
}

// Call describes one finished request, for metrics.
type Call struct {
	Write     bool
	BytesRead int
	Err       error
}

// Client talks to one Consul agent. It is safe for concurrent use.
type Client struct {
	settings *api.Config
	auth     *authTransport
	address  string
	prefix   keys.Prefix
	observe  func(Call)
	// slots bounds the single reads and transactions in flight.
	slots    *semaphore.Weighted
	latency  latency
	throttle throttle
	// sessionTTL is a time.Duration.
	sessionTTL atomic.Int64
}

// New checks the settings and returns a client. It makes no request.
func New(cfg Config) (*Client, error) {
	// The library reads a misspelt value as "do not verify".
	for _, name := range []string{api.HTTPSSLEnvName, api.HTTPSSLVerifyEnvName} {
		if text := os.Getenv(name); text != "" {
			if _, err := strconv.ParseBool(text); err != nil {
				return nil, fmt.Errorf("%s is %q; set it to true or false", name, text)
			}
		}
	}
	settings := cfg.settings()
	tuneTransport(settings.Transport)
	socket, err := useSocket(settings)
	if err != nil {
		return nil, err
	}
	_, err = api.NewClient(settings) // completes the settings
	if err != nil {
		return nil, fmt.Errorf("set up the Consul client: %w", err)
	}
	auth := newAuthTransport(settings)
	settings.HttpClient.Transport = auth
	// Consul redirects a key with an empty segment to another key.
	settings.HttpClient.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	observe := cfg.Observe
	if observe == nil {
		observe = func(Call) {}
	}
	return (&Client{settings: settings, auth: auth, address: cmp.Or(socket, settings.Address), observe: observe}).under(cfg.Prefix), nil
}

// WithoutPrefix returns a client for whole keys, on the same connections.
func (c *Client) WithoutPrefix() *Client { return c.under("") }

func (c *Client) under(prefix keys.Prefix) *Client {
	return &Client{
		settings: c.settings, auth: c.auth, address: c.address, prefix: prefix, observe: c.observe,
		slots: semaphore.NewWeighted(maxInFlight), throttle: throttle{turn: semaphore.NewWeighted(1)},
	}
}

// maxInFlight keeps a thousand busy sets, with the watches, well inside the 200
// connections that Consul allows one address.
const maxInFlight = 16

func (cfg Config) settings() *api.Config {
	s := api.DefaultConfig()
	for target, value := range map[*string]string{
		&s.Address:            cfg.Address,
		&s.Token:              cfg.Token,
		&s.TokenFile:          cfg.TokenFile,
		&s.Datacenter:         cfg.Datacenter,
		&s.TLSConfig.CAFile:   cfg.CAFile,
		&s.TLSConfig.CAPath:   cfg.CAPath,
		&s.TLSConfig.CertFile: cfg.ClientCert,
		&s.TLSConfig.KeyFile:  cfg.ClientKey,
		&s.TLSConfig.Address:  cfg.TLSServerName,
	} {
		if value != "" {
			*target = value
		}
	}
	if cfg.Token != "" && cfg.TokenFile == "" {
		s.TokenFile = "" // a flag beats the environment
	}
	return s
}

// Address returns Consul's host and port, or its socket's path, for messages.
func (c *Client) Address() string { return c.address }

// Prefix returns the folder under which the client keeps every key.
func (c *Client) Prefix() keys.Prefix { return c.prefix }

// Close ends the client's idle connections.
func (c *Client) Close() { c.settings.HttpClient.CloseIdleConnections() }

// Package consul is dsfarm's one way to Consul: reads, transactions and
// sessions, each with a deadline, under one key prefix.
//
// Settings and sessions come from Consul's own client. Reads and transactions
// use its HTTP client directly, because the library drops a transaction's
// status code, takes any 404 for a missing key, and decodes every value of a
// list whether or not it changed.
package consul

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strconv"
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
	api      *api.Client
	settings *api.Config
	prefix   keys.Prefix
	observe  func(Call)
	// slots bounds the single reads and transactions in flight.
	slots   *semaphore.Weighted
	latency latency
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
	settings.Transport.DisableCompression = true
	settings.Transport.MaxIdleConns = 0
	settings.Transport.MaxIdleConnsPerHost = maxIdleConnections
	client, err := api.NewClient(settings)
	if err != nil {
		return nil, fmt.Errorf("set up the Consul client: %w", err)
	}
	settings.HttpClient.Transport = newAuthTransport(settings)
	// Consul redirects a key with an empty segment to another key.
	settings.HttpClient.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	observe := cfg.Observe
	if observe == nil {
		observe = func(Call) {}
	}
	return &Client{api: client, settings: settings, prefix: cfg.Prefix, observe: observe, slots: semaphore.NewWeighted(maxInFlight)}, nil
}

const (
	// maxIdleConnections lets watches reuse their connections between queries.
	maxIdleConnections = 128
	// maxInFlight keeps a thousand busy sets, with the watches, well inside the
	// 200 connections that Consul allows one address.
	maxInFlight = 16
)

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

// Address returns Consul's host and port, for messages.
func (c *Client) Address() string { return c.settings.Address }

// Prefix returns the folder under which the client keeps every key.
func (c *Client) Prefix() keys.Prefix { return c.prefix }

// Close ends the client's idle connections.
func (c *Client) Close() { c.settings.HttpClient.CloseIdleConnections() }

type reply struct {
	status int
	header http.Header
	body   []byte
	// buffer holds body, and may be released once nothing points into that.
	buffer *bytes.Buffer
}

// do sends one request and reads the whole reply. Any status but 200 and
// alsoOK is an error.
func (c *Client) do(ctx context.Context, method, path string, query url.Values, body []byte, alsoOK int) (r reply, err error) {
	defer func() { c.observe(Call{Write: method != http.MethodGet, BytesRead: len(r.body), Err: err}) }()
	s := c.settings
	for name, value := range map[string]string{"dc": s.Datacenter, "ns": s.Namespace, "partition": s.Partition} {
		if value != "" {
			query.Set(name, value)
		}
	}
	target := url.URL{Scheme: s.Scheme, Host: s.Address, Path: s.PathPrefix + path, RawQuery: query.Encode()}
	if len(s.Address) > 0 && s.Address[0] == '/' {
		target.Host = "localhost" // a Unix socket: the transport ignores the host
	}
	request, err := http.NewRequestWithContext(ctx, method, target.String(), bytes.NewReader(body))
	if err != nil {
		return r, c.transportError(err)
	}
	response, err := s.HttpClient.Do(request)
	if err != nil {
		return r, c.transportError(err)
	}
	defer func() { _ = response.Body.Close() }()
	r = reply{status: response.StatusCode, header: response.Header, buffer: newBuffer()}
	if _, err = r.buffer.ReadFrom(response.Body); err != nil {
		return r, c.transportError(err)
	}
	r.body = r.buffer.Bytes()
	if r.status != http.StatusOK && r.status != alsoOK {
		return r, newStatusError(r.status, string(r.body))
	}
	return r, nil
}

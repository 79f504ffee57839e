package consul

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"time"
)

// request is one call to Consul.
type request struct {
	method, path string
	query        url.Values
	body         []byte
	// alsoOK is a status besides 200 that is no error.
	alsoOK int
	// timeout starts once the request has its turn.
	timeout time.Duration
	// small marks a single read or a transaction. It takes one of the client's
	// slots, and its duration tells how busy Consul is.
	small bool
	// readOnly marks a transaction that only reads.
	readOnly bool
}

func (r request) writes() bool { return r.method != http.MethodGet && !r.readOnly }

type reply struct {
	status int
	header http.Header
	body   []byte
	// buffer holds body, and may be released once nothing points into that.
	buffer *buffer
}

// readAttempts bounds the tries at a read that Consul refuses.
const readAttempts = 4

// do makes a read or a transaction. It repeats a refused read, since a steady rate
// limit refuses a few, and a farm stands still while any one tree has a fault.
func (c *Client) do(ctx context.Context, req request) (reply, error) {
	for attempt := 1; ; attempt++ {
		r, err := c.sendInTurn(ctx, req)
		if req.writes() || !isRefusal(r.status) || attempt == readAttempts {
			return r, err
		}
	}
}

// sendInTurn waits for a request's turn, sends it, and counts it.
func (c *Client) sendInTurn(ctx context.Context, req request) (reply, error) {
	if err := c.throttle.wait(ctx); err != nil {
		return reply{}, err
	}
	if req.small {
		if err := c.slots.Acquire(ctx, 1); err != nil {
			return reply{}, err
		}
		defer c.slots.Release(1)
		defer c.latency.observe(time.Now())
	}
	r, err := c.send(ctx, req)
	c.observe(Call{Write: req.writes(), BytesRead: len(r.body), Err: err})
	return r, err
}

// send sends a request at once, and reads the whole reply.
func (c *Client) send(ctx context.Context, req request) (reply, error) {
	began := time.Now()
	ctx, cancel := context.WithTimeoutCause(ctx, req.timeout, errNoReply)
	defer cancel()
	r, err := c.exchange(ctx, req)
	if err != nil {
		if errors.Is(context.Cause(ctx), errNoReply) {
			// What silenced one connection has likely silenced the spare ones,
			// and each would cost another timeout.
			c.Close()
		}
		return r, c.transportError(err)
	}
	c.throttle.observe(began, r.status)
	if r.status != http.StatusOK && r.status != req.alsoOK {
		return r, newStatusError(r.status, string(r.body))
	}
	return r, nil
}

func (c *Client) exchange(ctx context.Context, req request) (reply, error) {
	s := c.settings
	query := url.Values{}
	maps.Copy(query, req.query)
	for name, value := range map[string]string{"dc": s.Datacenter, "ns": s.Namespace, "partition": s.Partition} {
		if value != "" {
			query.Set(name, value)
		}
	}
	target := url.URL{Scheme: s.Scheme, Host: s.Address, Path: s.PathPrefix + req.path, RawQuery: query.Encode()}
	out, err := http.NewRequestWithContext(ctx, req.method, target.String(), bytes.NewReader(req.body))
	if err != nil {
		return reply{}, err
	}
	// Newer servers log each request that has no type, even one with no body.
	out.Header.Set("Content-Type", "application/json")
	response, err := s.HttpClient.Do(out)
	if err != nil {
		return reply{}, err
	}
	defer func() { _ = response.Body.Close() }()
	r := reply{status: response.StatusCode, header: response.Header, buffer: newBuffer()}
	_, err = r.buffer.ReadFrom(response.Body)
	if err != nil {
		return r, err
	}
	r.body = r.buffer.Bytes()
	return r, nil
}

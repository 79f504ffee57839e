package consul

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/dsfarm/dsfarm/internal/store/kv"
)

// listTimeout bounds a list beyond its wait: a large tree takes seconds.
const listTimeout = time.Minute

// Wait makes a read block until its result's index passes Index, for at most
// For. The zero Wait does not block.
type Wait struct {
	Index kv.Index
	For   time.Duration
}

// Get reads one key, confirmed by a quorum. Unlike a list it fails when the
// token may not read the key, so an absent entry really is absent.
func (c *Client) Get(ctx context.Context, key string) (kv.Entry, error) {
	req := c.newRead(key, url.Values{"consistent": {""}}, Wait{})
	req.small, req.timeout = true, requestTimeout
	entry, _, err := c.one(ctx, key, req)
	return entry, err
}

// Watch reads one key once it changes, and returns the index to wait on next.
func (c *Client) Watch(ctx context.Context, key string, wait Wait) (kv.Entry, kv.Index, error) {
	return c.one(ctx, key, c.newRead(key, url.Values{}, wait))
}

func (c *Client) one(ctx context.Context, key string, req request) (kv.Entry, kv.Index, error) {
	listing, err := c.listing(ctx, key, req)
	if err != nil {
		return kv.Entry{}, 0, err
	}
	defer listing.Release()
	if listing.Len() == 0 {
		return kv.Entry{Key: key}, listing.Index, nil
	}
	entry, err := listing.Entry(0)
	return entry, listing.Index, err
}

// List reads every key that starts with prefix. Consul silently leaves out the
// keys that the token may not read.
func (c *Client) List(ctx context.Context, prefix string, wait Wait) (*Listing, error) {
	return c.listing(ctx, prefix, c.newRead(prefix, url.Values{"recurse": {""}}, wait))
}

// ListOne is List for exactly one key.
func (c *Client) ListOne(ctx context.Context, key string, wait Wait) (*Listing, error) {
	return c.listing(ctx, key, c.newRead(key, url.Values{}, wait))
}

// Names reads the keys that start with prefix, in order and without values. If
// separator is not empty, each is cut after the first one past the prefix. The
// index is that of a List, which costs Consul several times as much.
func (c *Client) Names(ctx context.Context, prefix, separator string, wait Wait) ([]string, kv.Index, error) {
	r, index, err := c.read(ctx, c.newRead(prefix, url.Values{"keys": {""}, "separator": {separator}}, wait))
	defer releaseBuffer(r.buffer)
	var names []string
	if err == nil && r.status == http.StatusOK {
		names, err = scanNames(bytes.Clone(r.body), string(c.prefix))
	}
	if err != nil {
		return nil, 0, fmt.Errorf("read %s: %w", c.prefix.Full(prefix), err)
	}
	return names, index, nil
}

// Probe returns the index of a prefix, and whether it has no key. It is Names
// without the names.
func (c *Client) Probe(ctx context.Context, prefix, separator string) (index kv.Index, empty bool, err error) {
	r, index, err := c.read(ctx, c.newRead(prefix, url.Values{"keys": {""}, "separator": {separator}}, Wait{}))
	if err != nil {
		return 0, false, fmt.Errorf("read %s: %w", c.prefix.Full(prefix), err)
	}
	defer releaseBuffer(r.buffer)
	return index, r.status != http.StatusOK || !bytes.ContainsRune(r.body, '"'), nil
}

// Entries is List with every value decoded, for small folders.
func (c *Client) Entries(ctx context.Context, prefix string, wait Wait) ([]kv.Entry, kv.Index, error) {
	listing, err := c.List(ctx, prefix, wait)
	if err != nil {
		return nil, 0, err
	}
	defer listing.Release()
	entries := make([]kv.Entry, listing.Len())
	for i := range entries {
		if entries[i], err = listing.Entry(i); err != nil {
			return nil, 0, err
		}
	}
	return entries, listing.Index, nil
}

func (c *Client) listing(ctx context.Context, key string, req request) (*Listing, error) {
	r, index, err := c.read(ctx, req)
	listing := &Listing{Index: index, Bytes: len(r.body), buffer: r.buffer}
	if err == nil && r.status == http.StatusOK {
		err = listing.scan(r.body, string(c.prefix))
	}
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", c.prefix.Full(key), err)
	}
	return listing, nil
}

func (c *Client) newRead(key string, query url.Values, wait Wait) request {
	timeout := listTimeout
	if wait.Index > 0 {
		query.Set("index", strconv.FormatUint(uint64(wait.Index), 10))
		query.Set("wait", fmt.Sprintf("%dms", wait.For.Milliseconds()))
		timeout += wait.For + wait.For/16 // Consul adds up to a sixteenth
	}
	return request{method: http.MethodGet, path: "/v1/kv/" + c.prefix.Full(key), query: query, alsoOK: http.StatusNotFound, timeout: timeout}
}

func (c *Client) read(ctx context.Context, req request) (reply, kv.Index, error) {
	r, err := c.do(ctx, req)
	if err != nil {
		return r, 0, err
	}
	// Consul's own 404 has an index. One without came from something else.
	index, _ := strconv.ParseUint(r.header.Get("X-Consul-Index"), 10, 64)
	if index == 0 {
		return r, 0, c.notConsul("has no X-Consul-Index")
	}
	return r, kv.Index(index), nil
}

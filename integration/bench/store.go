package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"net"
	"net/http"
	"strconv"

	"golang.org/x/sync/errgroup"

	"github.com/dsfarm/dsfarm/internal/store/kv"
)

const writers = 4

// store is bare HTTP to Consul. Floors and observers do not use the product's
// client, so that its pacing and its costs cannot move them.
type store struct {
	base   string
	client *http.Client
}

func newStore(address string) *store {
	// Consul limits connections by address. Nodes would not share the farm's.
	dialer := &net.Dialer{LocalAddr: &net.TCPAddr{IP: net.IPv4(127, 0, 0, 2)}}
	transport := &http.Transport{DialContext: dialer.DialContext, DisableCompression: true, MaxConnsPerHost: 150, MaxIdleConnsPerHost: 150}
	return &store{base: "http://" + address + "/v1/", client: &http.Client{Transport: transport}}
}

// call copies the reply to out, and returns its index.
func (s *store) call(ctx context.Context, method, path string, body []byte, out io.Writer) (kv.Index, error) {
	request, err := http.NewRequestWithContext(ctx, method, s.base+path, bytes.NewReader(body))
	if err != nil {
		return 0, err
	}
	response, err := s.client.Do(request)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	index, _ := strconv.ParseUint(response.Header.Get("X-Consul-Index"), 10, 64) // a write has none
	if absent := response.StatusCode == http.StatusNotFound && index > 0; response.StatusCode != http.StatusOK && !absent {
		return 0, refusal(response)
	}
	_, err = io.Copy(out, response.Body)
	return kv.Index(index), err
}

func refusal(response *http.Response) error {
	text, _ := io.ReadAll(io.LimitReader(response.Body, 500))
	return fmt.Errorf("%s %s: %s: %q", response.Request.Method, response.Request.URL.Path, response.Status, text)
}

// query decodes the reply, and gives the zero T for an empty one.
func query[T any](ctx context.Context, s *store, method, path string, body []byte) (result T, index kv.Index, err error) {
	var reply bytes.Buffer
	index, err = s.call(ctx, method, path, body, &reply)
	if err == nil && reply.Len() > 0 {
		err = json.Unmarshal(reply.Bytes(), &result)
	}
	return result, index, err
}

// createSession makes a session that never expires.
func (s *store) createSession(ctx context.Context) (kv.Session, error) {
	body := []byte(`{"Name":"simulated nodes","Behavior":"delete","Checks":[]}`)
	reply, _, err := query[struct{ ID kv.Session }](ctx, s, http.MethodPut, "session/create", body)
	return reply.ID, err
}

// get reads a key. With an index, it first waits for a change after that.
func (s *store) get(ctx context.Context, key string, after kv.Index) (kv.Entry, kv.Index, error) {
	entries, index, err := query[[]kv.Entry](ctx, s, http.MethodGet, fmt.Sprintf("kv/%s?index=%d", key, after), nil)
	if len(entries) == 0 {
		return kv.Entry{Key: key}, index, err
	}
	return entries[0], index, err
}

// list is get for a whole prefix.
func (s *store) list(ctx context.Context, prefix string, after kv.Index) ([]kv.Entry, kv.Index, error) {
	return query[[]kv.Entry](ctx, s, http.MethodGet, fmt.Sprintf("kv/%s?recurse&index=%d", prefix, after), nil)
}

// getAll reads up to kv.MaxOps keys that exist.
func (s *store) getAll(ctx context.Context, keys []string) ([]kv.Entry, error) {
	var ops []kv.Op
	for _, key := range keys {
		ops = append(ops, kv.Op{Verb: "get", Key: key})
	}
	reply, _, err := query[struct{ Results []struct{ KV kv.Entry } }](ctx, s, http.MethodPut, "txn", encode(ops))
	var entries []kv.Entry
	for _, result := range reply.Results {
		entries = append(entries, result.KV)
	}
	return entries, err
}

// index returns the index of the last write to any key, as an absent key's read does.
func (s *store) index(ctx context.Context) (kv.Index, error) {
	_, index, err := s.get(ctx, "bench/absent", 0)
	return index, err
}

// await blocks on one key until it is as wanted.
func (s *store) await(ctx context.Context, key string, wanted func(kv.Entry) bool) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for after := kv.Index(0); ; {
		entry, index, err := s.get(ctx, key, after)
		if err != nil {
			return fmt.Errorf("wait for %s: %w", key, err)
		}
		if wanted(entry) {
			return nil
		}
		after = index
	}
}

func holds(value []byte) func(kv.Entry) bool {
	return func(entry kv.Entry) bool { return bytes.Equal(entry.Value, value) }
}

// write commits operations together. A lone put or delete goes as Consul's own
// command sends it.
func (s *store) write(ctx context.Context, ops ...kv.Op) (err error) {
	switch op := ops[0]; {
	case len(ops) == 1 && op.Verb == kv.Set:
		_, err = s.call(ctx, http.MethodPut, "kv/"+op.Key, op.Value, io.Discard)
	case len(ops) == 1 && op.Verb == kv.Delete:
		_, err = s.call(ctx, http.MethodDelete, "kv/"+op.Key, nil, io.Discard)
	default:
		_, err = s.call(ctx, http.MethodPut, "txn", encode(ops), io.Discard)
	}
	return err
}

// send commits encoded transactions from several writers.
func (s *store) send(ctx context.Context, bodies iter.Seq[[]byte]) error {
	group, open := errgroup.WithContext(ctx)
	group.SetLimit(writers)
	for body := range bodies {
		group.Go(func() error {
			_, err := s.call(open, http.MethodPut, "txn", body, io.Discard)
			return err
		})
		if open.Err() != nil {
			break
		}
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return ctx.Err()
}

// transactions packs groups of operations into full transactions.
func transactions(groups iter.Seq[[]kv.Op]) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		var ops []kv.Op
		for group := range groups {
			for _, op := range group {
				ops = append(ops, op)
				if len(ops) < kv.MaxOps {
					continue
				}
				if !yield(encode(ops)) {
					return
				}
				ops = ops[:0]
			}
		}
		if len(ops) > 0 {
			yield(encode(ops))
		}
	}
}

func encode(ops []kv.Op) []byte {
	type fields struct {
		Verb    kv.Verb
		Key     string
		Value   []byte     `json:",omitempty"`
		Session kv.Session `json:",omitempty"`
	}
	wire := make([]struct{ KV fields }, len(ops))
	for i, op := range ops {
		wire[i].KV = fields{op.Verb, op.Key, op.Value, op.Session}
	}
	return compact(wire)
}

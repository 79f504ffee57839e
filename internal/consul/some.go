package consul

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"

	"github.com/dsfarm/dsfarm/internal/store/kv"
)

// getTree is the one verb that reads a key and does not fail if it is absent.
const getTree kv.Verb = "get-tree"

// Some reads up to kv.MaxOps keys in one request. Like List, it silently leaves out
// those that are absent or that the token may not read.
func (c *Client) Some(ctx context.Context, keys []string) ([]kv.Entry, error) {
	wire := make([]wireOp, len(keys))
	for i, key := range keys {
		w := &wire[i].KV
		w.scope, w.Verb, w.Key = scope{Namespace: c.settings.Namespace, Partition: c.settings.Partition}, getTree, c.prefix.Full(key)
	}
	body, _ := json.Marshal(wire) // strings always encode
	r, err := c.do(ctx, request{method: http.MethodPut, path: "/v1/txn", body: body, timeout: requestTimeout, small: true, readOnly: true})
	if err != nil {
		return nil, fmt.Errorf("read %s and others: %w", c.prefix.Full(keys[0]), err)
	}
	defer releaseBuffer(r.buffer)
	results, err := scanResults(r.body, string(c.prefix))
	if err != nil {
		return nil, fmt.Errorf("decode the reply to a transaction: %w", err)
	}
	entries := make([]kv.Entry, 0, len(keys))
	for _, key := range keys {
		if it, found := results[key]; found {
			it.key = key
			entry, err := it.entry()
			if err != nil {
				return nil, err
			}
			entries = append(entries, entry)
		}
	}
	return entries, nil
}

package consul

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/dsfarm/dsfarm/internal/kv"
)

// wireOp leaves out empty fields, which Consul would spend time decoding.
type wireOp struct {
	KV struct {
		Verb    kv.Verb
		Key     string
		Value   []byte     `json:",omitempty"`
		Index   kv.Index   `json:",omitempty"`
		Session kv.Session `json:",omitempty"`
	}
}

type wireResult struct {
	Key                      string
	Session                  kv.Session
	CreateIndex, ModifyIndex kv.Index
}

type wireReply struct {
	Results []struct{ KV wireResult }
	Errors  []struct {
		OpIndex int
		What    string
	}
}

// Txn commits ops together and returns what they changed, except for the keys
// under a deleted tree. A *Rollback means that nothing changed. After any other
// error the transaction may or may not have committed.
func (c *Client) Txn(ctx context.Context, ops ...kv.Op) ([]kv.Write, error) {
	wire := make([]wireOp, len(ops))
	for i, op := range ops {
		if op.Verb == kv.CheckSession && op.Session == "" {
			// Consul would let this pass on a key that nobody holds.
			return nil, fmt.Errorf("check the lock %s: no session", op.Key)
		}
		w := &wire[i].KV
		w.Verb, w.Key, w.Value, w.Index, w.Session = op.Verb, c.prefix.Full(op.Key), op.Value, op.Index, op.Session
	}
	body, err := json.Marshal(wire)
	if err != nil {
		return nil, fmt.Errorf("encode a transaction: %w", err)
	}
	if err := c.slots.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer c.slots.Release(1)
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	defer c.latency.observe(time.Now())
	r, err := c.do(ctx, http.MethodPut, "/v1/txn", url.Values{}, body, http.StatusConflict)
	if err != nil {
		return nil, err
	}
	var result wireReply
	if err := json.Unmarshal(r.body, &result); err != nil {
		return nil, fmt.Errorf("decode the reply to a transaction: %w", err)
	}
	if r.status == http.StatusConflict {
		return nil, result.rollback(ops)
	}
	return result.writes(ops, wire), nil
}

func (r wireReply) rollback(ops []kv.Op) error {
	var rollback Rollback
	for _, e := range r.Errors {
		if e.OpIndex >= 0 && e.OpIndex < len(ops) {
			rollback.Failures = append(rollback.Failures, Failure{Op: e.OpIndex, Key: ops[e.OpIndex].Key, What: e.What})
		}
	}
	if len(rollback.Failures) == 0 {
		return errors.New("a transaction was rolled back with no reason given")
	}
	return &rollback
}

// writes matches results to operations by key: they do not line up by position.
func (r wireReply) writes(ops []kv.Op, wire []wireOp) []kv.Write {
	results := make(map[string]wireResult, len(r.Results))
	for _, result := range r.Results {
		results[result.KV.Key] = result.KV
	}
	writes := make([]kv.Write, 0, len(ops))
	for i, op := range ops {
		switch op.Verb {
		case kv.Delete, kv.DeleteCAS:
			writes = append(writes, kv.Write{Entry: kv.Entry{Key: op.Key}, Replaced: op.Index})
		case kv.Set, kv.CAS, kv.Lock:
			if result, ok := results[wire[i].KV.Key]; ok {
				writes = append(writes, kv.Write{Entry: kv.Entry{
					Key: op.Key, Value: op.Value, Session: result.Session,
					CreateIndex: result.CreateIndex, ModifyIndex: result.ModifyIndex,
				}})
			}
		default:
		}
	}
	return writes
}

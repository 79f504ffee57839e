package consul

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/mailru/easyjson/jlexer"

	"github.com/dsfarm/dsfarm/internal/store/kv"
)

// wireOp leaves out empty fields, which Consul would spend time decoding.
type wireOp struct {
	KV struct {
		scope

		Verb    kv.Verb
		Key     string
		Value   []byte     `json:",omitempty"`
		Flags   kv.Flags   `json:",omitempty"`
		Index   kv.Index   `json:",omitempty"`
		Session kv.Session `json:",omitempty"`
	}
}

// scope goes in each operation, since a transaction ignores the one in its URL.
type scope struct {
	Namespace string `json:",omitempty"`
	Partition string `json:",omitempty"`
}

type wireErrors struct {
	Errors []struct {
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
		wire[i].KV.scope = scope{Namespace: c.settings.Namespace, Partition: c.settings.Partition}
		if op.Verb == kv.CheckSession && op.Session == "" {
			// Consul would let this pass on a key that nobody holds.
			return nil, fmt.Errorf("check the lock %s: no session", op.Key)
		}
		w := &wire[i].KV
		w.Verb, w.Key, w.Value, w.Index, w.Session = op.Verb, c.prefix.Full(op.Key), op.Value, op.Index, op.Session
		w.Flags = op.Flags
	}
	body, err := json.Marshal(wire)
	if err != nil {
		return nil, fmt.Errorf("encode a transaction: %w", err)
	}
	r, err := c.do(ctx, request{method: http.MethodPut, path: "/v1/txn", body: body, alsoOK: http.StatusConflict, timeout: requestTimeout, small: true})
	if err != nil {
		return nil, err
	}
	defer releaseBuffer(r.buffer)
	if r.status == http.StatusConflict {
		var refusal wireErrors
		if err := json.Unmarshal(r.body, &refusal); err != nil {
			return nil, fmt.Errorf("decode the reply to a transaction: %w", err)
		}
		return nil, refusal.rollback(ops)
	}
	results, err := scanResults(r.body, string(c.prefix))
	if err != nil {
		return nil, fmt.Errorf("decode the reply to a transaction: %w", err)
	}
	return writes(ops, results), nil
}

// scanResults reads {"Results": [{"KV": {...}}, ...]}, by key.
func scanResults(body []byte, prefix string) (map[string]item, error) {
	results := make(map[string]item, kv.MaxOps)
	in := jlexer.Lexer{Data: body}
	scanField(&in, "Results", func() {
		in.Delim('[')
		for !in.IsDelim(']') {
			scanField(&in, "KV", func() {
				it := scanItem(&in)
				results[strings.TrimPrefix(it.key, prefix)] = it
			})
			in.WantComma()
		}
		in.Delim(']')
	})
	if !in.Ok() {
		return nil, fmt.Errorf("it is not a list of results (at byte %d)", in.GetPos())
	}
	return results, nil
}

// scanField reads an object, and calls scan for one field unless that is null.
func scanField(in *jlexer.Lexer, name string, scan func()) {
	in.Delim('{')
	for !in.IsDelim('}') {
		field := in.UnsafeFieldName(true)
		in.WantColon()
		if field == name && !in.IsNull() {
			scan()
		} else {
			in.SkipRecursive()
		}
		in.WantComma()
	}
	in.Delim('}')
}

func (r wireErrors) rollback(ops []kv.Op) error {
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
func writes(ops []kv.Op, results map[string]item) []kv.Write {
	writes := make([]kv.Write, 0, len(ops))
	for _, op := range ops {
		switch op.Verb {
		case kv.Delete, kv.DeleteCAS:
			writes = append(writes, kv.Write{Entry: kv.Entry{Key: op.Key}, Replaced: op.Index})
		case kv.Set, kv.CAS, kv.Lock:
			if result, ok := results[op.Key]; ok {
				writes = append(writes, kv.Write{Entry: kv.Entry{
					Key: op.Key, Value: op.Value, Flags: op.Flags, Session: kv.Session(strings.Clone(result.session)),
					CreateIndex: result.create, ModifyIndex: result.modify,
				}})
			}
		default:
		}
	}
	return writes
}

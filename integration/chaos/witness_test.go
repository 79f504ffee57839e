//go:build chaos

package chaos

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/dsfarm/dsfarm/integration/chaos/check"
)

// witness stands between a farm's proxy and Consul. It puts reads at the front
// of each transaction that changes something, and takes their results out of the
// reply. The checker thus has the very state that the write met.
type witness struct {
	*world
	farm string
	// via takes the requests that are not transactions.
	via http.RoundTripper
}

type wireOp struct{ KV check.Op }

type wireReply struct {
	Results []json.RawMessage
	Errors  []struct {
		OpIndex int
		What    string
	}
}

// divider is read after the witness's trees, and marks where their results end.
const divider = "chaos/divider"

func treesFor(ops []check.Op) []string {
	trees := []string{"lock/", "dsfarm/leader", "dsfarm/farms/"}
	if slices.ContainsFunc(ops, func(op check.Op) bool { return strings.HasPrefix(op.Key, "dsfarm/alerts/") }) {
		trees = append(trees, "dsfarm/alerts/")
	}
	if slices.ContainsFunc(ops, func(op check.Op) bool { _, ok := check.PodOf(op.Key); return ok }) {
		trees = append(trees, "daemon_sets/", "replication_controllers/", "labels/", "intent/", "reality/", "dsfarm/health/", "dsfarm/alive/", check.Notes)
	}
	return append(trees, divider)
}

func noteOp(note check.Note) check.Op {
	return check.Op{Verb: "set", Key: check.Notes + rand.Text(), Value: encode(note)}
}

func (w witness) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.URL.Path != "/v1/txn" {
		return w.via.RoundTrip(r)
	}
	var sent []wireOp
	if err := json.NewDecoder(r.Body).Decode(&sent); err != nil {
		return nil, err
	}
	var ops, added []check.Op
	for _, op := range sent {
		ops = append(ops, op.KV)
	}
	if !slices.ContainsFunc(ops, check.Op.Changes) {
		return w.txn(ops)
	}
	w.gate.RLock()
	defer w.gate.RUnlock()
	write := check.Write{Farm: w.farm, At: time.Now(), Ops: ops}
	if note, ok := check.NoteFor(ops, write.At); ok {
		added = append(added, noteOp(note))
	}
	for _, tree := range treesFor(ops) {
		added = append(added, check.Op{Verb: "get-tree", Key: tree})
	}
	// The note comes after the reads, which must not see it.
	slices.SortStableFunc(added, func(a, b check.Op) int { return strings.Compare(a.Verb, b.Verb) })

	response, err := w.txn(slices.Concat(added, ops))
	if err != nil || response.StatusCode != http.StatusOK && response.StatusCode != http.StatusConflict {
		w.transcript.perhaps(write)
		return response, err
	}
	var reply wireReply
	if err := errors.Join(json.NewDecoder(response.Body).Decode(&reply), response.Body.Close()); err != nil {
		w.transcript.perhaps(write)
		return nil, err
	}
	for i := range reply.Errors {
		reply.Errors[i].OpIndex -= len(added)
	}
	if response.StatusCode == http.StatusOK {
		write.Before = reply.takeReads()
		w.transcript.committed(write)
	}
	response.Header.Del("Content-Length")
	response.Body = io.NopCloser(bytes.NewReader(encode(reply)))
	return response, nil
}

// takeReads removes the results of what the witness added.
func (r *wireReply) takeReads() check.Store {
	before, divided := check.Store{}, false
	r.Results = slices.DeleteFunc(r.Results, func(raw json.RawMessage) bool {
		var result struct {
			KV struct {
				Key string
				check.Entry
			}
		}
		_ = json.Unmarshal(raw, &result) // it was decoded once already
		if divided {
			return strings.HasPrefix(result.KV.Key, check.Notes)
		}
		before[result.KV.Key], divided = result.KV.Entry, result.KV.Key == divider
		return true
	})
	return before
}

// txn ignores whether the sender still waits, so that the outcome is known
// unless Consul itself fails.
func (w *world) txn(ops []check.Op) (*http.Response, error) {
	wire := make([]wireOp, len(ops))
	for i, op := range ops {
		wire[i].KV = op
	}
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPut, "http://127.0.0.1/v1/txn", bytes.NewReader(encode(wire)))
	if err != nil {
		return nil, err
	}
	response, err := w.consul.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	body, err := io.ReadAll(response.Body)
	if err := errors.Join(err, response.Body.Close()); err != nil {
		return nil, err
	}
	response.Body = io.NopCloser(bytes.NewReader(body))
	return response, nil
}

func encode[T any](value T) []byte {
	text, _ := json.Marshal(value) // this package's values always encode
	return text
}

// Package history reads and writes dsfarm/revisions/<kind>/<id>/: a set's
// memory, its past manifests and its last valid spec.
package history

import (
	"bytes"
	"context"
	"encoding/json"
	"reflect"

	"github.com/dsfarm/dsfarm/internal/consul"
	"github.com/dsfarm/dsfarm/internal/keys"
	"github.com/dsfarm/dsfarm/internal/kv"
	"github.com/dsfarm/dsfarm/internal/manifest"
	"github.com/dsfarm/dsfarm/internal/plan"
	"github.com/dsfarm/dsfarm/internal/status"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// History is one set's folder as it was last read or written.
type History struct {
	Ref       types.SetRef
	Memory    plan.Memory
	Manifests map[types.Revision]*types.Manifest
	// Entry is the key that holds Memory.
	Entry kv.Entry
}

// Load reads a set's history key by key, so that a missing permission is an
// error and not an empty history. A memory that is not JSON reads as none.
func Load(ctx context.Context, client *consul.Client, ref types.SetRef) (*History, error) {
	h := &History{Ref: ref, Manifests: map[types.Revision]*types.Manifest{}, Entry: kv.Entry{Key: keys.Memory(ref)}}
	if types.CheckName(ref.ID) != nil {
		return h, nil //nolint:nilerr // such a set is never valid, so it has no history
	}
	var err error
	if h.Entry, err = client.Get(ctx, h.Entry.Key); err != nil {
		return nil, err
	}
	if json.Unmarshal(h.Entry.Value, &h.Memory) != nil {
		h.Memory = plan.Memory{}
	}
	h.Memory = h.Memory.StoredAt(h.Entry.ModifyIndex)
	for _, past := range h.Memory.History {
		entry, err := client.Get(ctx, keys.Manifest(ref, past.Revision))
		if err != nil {
			return nil, err
		}
		if m, err := manifest.Parse(entry.Value); err == nil && m.Revision == past.Revision {
			h.Manifests[past.Revision] = new(m.Manifest)
		}
	}
	return h, nil
}

// Save returns the operations that store a memory, or none if it is stored.
// current is the spec's manifest, or nil.
func (h *History) Save(memory plan.Memory, current *types.Manifest) []kv.Op {
	var ops []kv.Op
	if current != nil && memory.Knows(current.Revision) && h.Manifests[current.Revision] == nil {
		ops = append(ops, kv.Op{Verb: kv.Set, Key: keys.Manifest(h.Ref, current.Revision), Value: []byte(current.Text)})
	}
	for _, past := range h.Memory.History {
		if !memory.Knows(past.Revision) {
			ops = append(ops, kv.Op{Verb: kv.Delete, Key: keys.Manifest(h.Ref, past.Revision)})
		}
	}
	if len(ops) == 0 && reflect.DeepEqual(memory, h.Memory) {
		return nil
	}
	value := status.Encode(memory)
	if len(ops) == 0 && bytes.Equal(value, status.Encode(h.Memory)) {
		return nil
	}
	return append(ops, kv.Replace(h.Entry, value))
}

// Saved notes that the operations from Save were committed.
func (h *History) Saved(memory plan.Memory, current *types.Manifest, writes []kv.Write) {
	h.Memory = memory
	for _, write := range writes {
		if write.Key == h.Entry.Key {
			h.Entry = write.Entry
		}
	}
	if current != nil {
		h.Manifests[current.Revision] = current
	}
	for revision := range h.Manifests {
		if !memory.Knows(revision) {
			delete(h.Manifests, revision)
		}
	}
}

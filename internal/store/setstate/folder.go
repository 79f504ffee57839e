package setstate

import (
	"bytes"
	"reflect"

	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/internal/store/status"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// Folder is one set's folder as it was last read or written.
type Folder struct {
	Ref       types.SetRef
	State     State
	Manifests map[types.Revision]*types.Manifest
	// Entry is the key that holds State.
	Entry kv.Entry
}

// Save returns the operations that store a state, or none if it is stored.
// current is the spec's manifest, or nil.
func (f *Folder) Save(state State, current *types.Manifest) []kv.Op {
	var ops []kv.Op
	if current != nil && state.Knows(current.Revision) && f.Manifests[current.Revision] == nil {
		ops = append(ops, kv.Op{Verb: kv.Set, Key: keys.Manifest(f.Ref, current.Revision), Value: []byte(current.Text)})
	}
	for _, past := range f.State.History {
		if !state.Knows(past.Revision) {
			ops = append(ops, kv.Op{Verb: kv.Delete, Key: keys.Manifest(f.Ref, past.Revision)})
		}
	}
	if len(ops) == 0 && reflect.DeepEqual(state, f.State) {
		return nil
	}
	value := status.Encode(state)
	if len(ops) == 0 && bytes.Equal(value, status.Encode(f.State)) {
		return nil
	}
	return append(ops, kv.Replace(f.Entry, value))
}

// Saved notes that the operations from Save were committed.
func (f *Folder) Saved(state State, current *types.Manifest, writes []kv.Write) {
	f.State = state
	for _, write := range writes {
		if write.Key == f.Entry.Key {
			f.Entry = write.Entry
		}
	}
	if current != nil {
		f.Manifests[current.Revision] = current
	}
	for revision := range f.Manifests {
		if !state.Knows(revision) {
			delete(f.Manifests, revision)
		}
	}
}

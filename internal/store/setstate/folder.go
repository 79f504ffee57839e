package setstate

import (
	"bytes"
	"encoding/json"
	"reflect"
	"strings"

	"github.com/dsfarm/dsfarm/internal/spec/blueprint"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/internal/store/status"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// Folder is one set's folder as it was last read or written.
type Folder struct {
	Ref        types.SetRef
	State      State
	Blueprints map[types.Revision]*blueprint.Blueprint
	// Entry is the key that holds State.
	Entry kv.Entry
	// Lost says what is wrong with that key, if the set has had a state and it
	// cannot be used. State is then empty.
	Lost string
}

// Decode reads the keys of a set's folder. reported is the set's stored status,
// which tells a state that was deleted from one that has yet to be written.
func Decode(ref types.SetRef, entries []kv.Entry, reported []byte) *Folder {
	f := &Folder{Ref: ref, Blueprints: map[types.Revision]*blueprint.Blueprint{}, Entry: kv.Entry{Key: keys.State(ref)}}
	texts := map[string][]byte{}
	for _, entry := range entries {
		if entry.Key == f.Entry.Key {
			f.Entry = entry
		} else if strings.HasPrefix(entry.Key, keys.Manifest(ref, "")) && !keys.IsFolder(entry.Key) {
			texts[entry.Key] = entry.Value
		}
	}
	var state State
	switch {
	case f.Entry.Exists() && json.Unmarshal(f.Entry.Value, &state) != nil:
		f.Lost = "cannot be read"
	case len(state.History) > 0 || !state.Reset.IsZero() || len(texts) == 0 && !hadState(reported):
		f.State = state.StoredAt(f.Entry.ModifyIndex)
	case f.Entry.Exists():
		f.Lost = "has been emptied"
	default:
		f.Lost = "has been deleted"
	}
	for _, past := range f.State.History {
		if b, err := blueprint.Decode(texts[keys.Manifest(ref, past.Revision)]); err == nil && b.Revision == past.Revision {
			f.Blueprints[past.Revision] = b
		}
	}
	return f
}

// hadState reports whether a status is one that a farm writes only after it has
// stored a history.
func hadState(reported []byte) bool {
	st := status.Decode(reported)
	served := st.ObservedIndex != 0 && st.State != status.Invalid && st.State != status.Disabled
	return served || st.State == status.Frozen || st.LastGood != ""
}

// Save returns the operations that store a state, or none if it is stored.
// current is the spec's, or nil.
func (f *Folder) Save(state State, current *blueprint.Blueprint) []kv.Op {
	var ops []kv.Op
	if f.Lost != "" {
		if state.Reset.IsZero() {
			return nil // it may yet be put back
		}
		ops = append(ops, kv.Op{Verb: kv.DeleteTree, Key: keys.Manifest(f.Ref, "")})
	}
	if current != nil && state.Knows(current.Revision) && f.lacks(current) {
		ops = append(ops, kv.Op{Verb: kv.Set, Key: keys.Manifest(f.Ref, current.Revision), Value: current.Encode()})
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

// lacks reports whether a revision's manifests are missing, or have older signatures.
func (f *Folder) lacks(b *blueprint.Blueprint) bool {
	stored := f.Blueprints[b.Revision]
	return stored == nil || b.SignsAgain(stored)
}

// Saved notes that the operations from Save were committed.
func (f *Folder) Saved(state State, current *blueprint.Blueprint, writes []kv.Write) {
	f.State = state
	if !state.Reset.IsZero() {
		f.Lost = ""
	}
	for _, write := range writes {
		if write.Key == f.Entry.Key {
			f.Entry = write.Entry
		}
	}
	if current != nil {
		f.Blueprints[current.Revision] = current
	}
	for revision := range f.Blueprints {
		if !state.Knows(revision) {
			delete(f.Blueprints, revision)
		}
	}
}

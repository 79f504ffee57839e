package view

import (
	"context"
	"encoding/json"

	"github.com/dsfarm/dsfarm/internal/consul"
	"github.com/dsfarm/dsfarm/internal/spec/manifest"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/internal/store/setstate"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// LoadHistory reads a set's history key by key, so that a missing permission is an
// error and not an empty history. A memory that is not JSON reads as none.
func LoadHistory(ctx context.Context, client *consul.Client, ref types.SetRef) (*setstate.Folder, error) {
	h := &setstate.Folder{Ref: ref, Manifests: map[types.Revision]*types.Manifest{}, Entry: kv.Entry{Key: keys.State(ref)}}
	if types.CheckName(ref.ID) != nil {
		return h, nil //nolint:nilerr // such a set is never valid, so it has no history
	}
	var err error
	if h.Entry, err = client.Get(ctx, h.Entry.Key); err != nil {
		return nil, err
	}
	if json.Unmarshal(h.Entry.Value, &h.State) != nil {
		h.State = setstate.State{}
	}
	h.State = h.State.StoredAt(h.Entry.ModifyIndex)
	for _, past := range h.State.History {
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

package view

import (
	"context"
	"slices"

	"github.com/dsfarm/dsfarm/internal/consul"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/internal/store/setstate"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// LoadHistory reads a set's folder under dsfarm/revisions/.
func LoadHistory(ctx context.Context, client *consul.Client, ref types.SetRef) (*setstate.Folder, error) {
	if types.CheckName(ref.ID) != nil {
		return setstate.Decode(ref, nil, nil), nil //nolint:nilerr // such a set is never valid, so it has no history
	}
	// A farm stores the state before the status, so the folder must be read last.
	reported, err := client.Get(ctx, keys.Status(ref))
	if err != nil {
		return nil, err
	}
	entries, _, err := client.Entries(ctx, keys.History(ref), consul.Wait{})
	if err != nil {
		return nil, err
	}
	if !slices.ContainsFunc(entries, func(entry kv.Entry) bool { return entry.Key == keys.State(ref) }) {
		// A missing permission shortens a list in silence, but fails this.
		state, err := client.Get(ctx, keys.State(ref))
		if err != nil {
			return nil, err
		}
		entries = append(entries, state)
	}
	return setstate.Decode(ref, entries, reported.Value), nil
}

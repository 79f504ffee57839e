package view

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/dsfarm/dsfarm/internal/consul"
	"github.com/dsfarm/dsfarm/internal/fleet"
	"github.com/dsfarm/dsfarm/internal/store/kv"
)

// Request says what to read. A large fleet has a million keys, so ask for little.
type Request struct {
	// Prefixes are trees from fleet.Trees, or parts of them.
	Prefixes []string
	// Keep, if set, picks the listed keys that are worth decoding.
	Keep func(key string) bool
	// Keys are read one by one.
	Keys []string
}

// readers bounds the requests in flight.
const readers = 8

// Into adds what a request names to a state. A list that is empty for lack of
// permission is an error.
func Into(ctx context.Context, client *consul.Client, state *fleet.State, request Request) error {
	var mu sync.Mutex
	apply := func(entries []kv.Entry) {
		mu.Lock()
		defer mu.Unlock()
		state.Apply(entries, time.Now())
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(readers)
	for _, prefix := range request.Prefixes {
		group.Go(func() error {
			entries, err := list(ctx, client, prefix, request.Keep)
			apply(entries)
			return err
		})
	}
	for _, key := range request.Keys {
		group.Go(func() error {
			entry, err := client.Get(ctx, key)
			if entry.Exists() {
				apply([]kv.Entry{entry})
			}
			return err
		})
	}
	return group.Wait()
}

func list(ctx context.Context, client *consul.Client, prefix string, keep func(string) bool) ([]kv.Entry, error) {
	listing, err := client.List(ctx, prefix, consul.Wait{})
	if err != nil {
		return nil, err
	}
	if listing.Len() == 0 {
		_, err := client.Get(ctx, prefix)
		return nil, err
	}
	var entries []kv.Entry
	for i := range listing.Len() {
		if keep == nil || keep(listing.Key(i)) {
			entry, err := listing.Entry(i)
			if err != nil {
				return nil, err
			}
			entries = append(entries, entry)
		}
	}
	return entries, nil
}

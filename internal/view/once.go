package view

import (
	"context"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/dsfarm/dsfarm/internal/consul"
	"github.com/dsfarm/dsfarm/internal/fleet"
	"github.com/dsfarm/dsfarm/internal/store/keys"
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
			wanted, few, err := pick(ctx, client, prefix, request.Keep)
			if err != nil {
				return err
			}
			if few {
				return fetch(ctx, client, wanted, apply)
			}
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

const (
	// A key costs Consul about as much in a transaction as fewPart keys in a list.
	fewPart = 4
	// manyKeys is the size up to which a tree is listed, however little is wanted of it.
	manyKeys = 2048
)

// pick returns the wanted keys of a pod tree, if they are so few that it pays to
// read them by name.
func pick(ctx context.Context, client *consul.Client, prefix string, keep func(string) bool) (wanted []string, few bool, err error) {
	if keep == nil || !slices.Contains(podTrees, keys.Tree(prefix)) {
		return nil, false, nil
	}
	names, _, err := client.Names(ctx, prefix, "", consul.Wait{})
	all := len(names)
	wanted = slices.DeleteFunc(names, func(key string) bool { return keys.IsFolder(key) || !keep(key) })
	return wanted, all > manyKeys && len(wanted) <= all/fewPart, err
}

func fetch(ctx context.Context, client *consul.Client, wanted []string, apply func([]kv.Entry)) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(2)
	for batch := range slices.Chunk(wanted, kv.MaxOps) {
		group.Go(func() error {
			entries, err := client.Some(ctx, batch)
			apply(entries)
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

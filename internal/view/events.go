package view

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/dsfarm/dsfarm/internal/consul"
	"github.com/dsfarm/dsfarm/internal/store/events"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/kv"
)

// Event is an event with the name of what it happened to: ds/logs or node/web1.
type Event struct {
	Object string `json:"object"`
	events.Event
}

// Events returns the histories that a request names, merged and oldest first.
func Events(ctx context.Context, client *consul.Client, request Request) ([]Event, error) {
	var entries []kv.Entry
	for _, prefix := range request.Prefixes {
		listed, err := list(ctx, client, prefix, request.Keep)
		if err != nil {
			return nil, err
		}
		entries = append(entries, listed...)
	}
	for _, key := range request.Keys {
		entry, err := client.Get(ctx, key)
		if err != nil {
			return nil, err
		}
		entries = append(entries, entry)
	}
	all := []Event{}
	for _, entry := range entries {
		object := strings.TrimSuffix(keys.Events.Rest(entry.Key), "/recent")
		if ref, ok := keys.ParseSet(keys.Events.Rest(entry.Key)); ok {
			object = ref.String()
		}
		for _, event := range events.Parse(entry.Value) {
			all = append(all, Event{object, event})
		}
	}
	slices.SortStableFunc(all, func(a, b Event) int { return cmp.Or(a.Time.Compare(b.Time), cmp.Compare(a.Object, b.Object)) })
	return all, nil
}

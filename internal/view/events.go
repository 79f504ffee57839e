package view

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/dsfarm/dsfarm/internal/consul"
	"github.com/dsfarm/dsfarm/internal/store/changelog"
	"github.com/dsfarm/dsfarm/internal/store/events"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/internal/store/orders"
)

// Event is an event with the name of what it happened to: ds/logs or node/web1.
type Event struct {
	Object string `json:"object"`
	events.Event
	// By is set on the events that say who changed the object.
	By *changelog.Author `json:"by,omitempty"`
}

// EventsOf returns the events of one set or node, oldest first. key is that of its history.
func EventsOf(ctx context.Context, client *consul.Client, key string) ([]Event, error) {
	object := objectOf(key)
	all, err := Events(ctx, client, Request{Keys: []string{key, keys.ChangeLog(object)}})
	return slices.DeleteFunc(all, func(e Event) bool { return e.Object != object }), err
}

func objectOf(key string) string {
	if ref, ok := keys.ParseSet(keys.Events.Rest(key)); ok {
		return ref.String()
	}
	return strings.TrimSuffix(keys.Events.Rest(key), "/recent")
}

// Events returns the histories and change logs that a request names, merged and oldest first.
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
		if keys.Changes.Holds(entry.Key) {
			for _, record := range changelog.Parse(entry.Value) {
				for _, object := range record.Objects {
					all = append(all, Event{Object: object, Event: record.Event(), By: &record.Author})
				}
			}
			continue
		}
		if orders.IsReply(entry.Key) {
			continue
		}
		for _, event := range events.Parse(entry.Value) {
			all = append(all, Event{Object: objectOf(entry.Key), Event: event})
		}
	}
	slices.SortStableFunc(all, func(a, b Event) int { return cmp.Or(a.Time.Compare(b.Time), cmp.Compare(a.Object, b.Object)) })
	return all, nil
}

package alertbook

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/dsfarm/dsfarm/internal/store/cluster"
	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// Book holds the stored records, decoded. It does no locking.
type Book struct {
	byKey   map[string]Stored
	byOwner map[types.SetRef]map[string]struct{}
	// junk holds values that are not records, so that they can be overwritten.
	junk map[string]kv.Entry
}

// NewBook returns an empty book.
func NewBook() *Book {
	return &Book{byKey: map[string]Stored{}, byOwner: map[types.SetRef]map[string]struct{}{}, junk: map[string]kv.Entry{}}
}

// Apply takes a changed key, and returns the record that it held before.
func (b *Book) Apply(entry kv.Entry) Stored {
	old, had := b.byKey[entry.Key]
	if had {
		delete(b.byKey, entry.Key)
		delete(b.byOwner[old.Owner], entry.Key)
		if len(b.byOwner[old.Owner]) == 0 {
			delete(b.byOwner, old.Owner)
		}
	}
	delete(b.junk, entry.Key)
	if stored, ok := Decode(entry); ok {
		b.byKey[entry.Key] = stored
		if b.byOwner[stored.Owner] == nil {
			b.byOwner[stored.Owner] = map[string]struct{}{}
		}
		b.byOwner[stored.Owner][entry.Key] = struct{}{}
	} else if entry.Exists() {
		b.junk[entry.Key] = entry
	}
	return old
}

// Get returns the record at a key.
func (b *Book) Get(key string) (Stored, bool) {
	stored, ok := b.byKey[key]
	return stored, ok
}

// All returns every record: critical ones first, then in key order.
func (b *Book) All() []Stored {
	return slices.SortedFunc(maps.Values(b.byKey), func(x, y Stored) int {
		if x.Severity != y.Severity {
			return strings.Compare(string(x.Severity), string(y.Severity))
		}
		return strings.Compare(x.Entry.Key, y.Entry.Key)
	})
}

// Firing reports whether owner has an alert that is not resolved.
func (b *Book) Firing(owner types.SetRef) bool {
	for key := range b.byOwner[owner] {
		if !b.byKey[key].Resolved {
			return true
		}
	}
	return false
}

// Open returns the alerts of an owner that are not resolved, in no order.
func (b *Book) Open(owner types.SetRef) (open []Stored) {
	for key := range b.byOwner[owner] {
		if stored := b.byKey[key]; !stored.Resolved {
			open = append(open, stored)
		}
	}
	return open
}

// Owners returns the sets that have an alert that is not resolved.
func (b *Book) Owners() []types.SetRef {
	return slices.DeleteFunc(slices.Collect(maps.Keys(b.byOwner)), func(owner types.SetRef) bool {
		return owner.ID == "" || !b.Firing(owner)
	})
}

// Wish is everything that one owner sees wrong.
type Wish struct {
	Owner      types.SetRef
	Conditions []Condition
	// Unsure are sets of which nothing can be said. Their alerts stay as they are.
	Unsure  []types.SetRef
	Cluster cluster.ID
	// Source names the farm.
	Source string
	Now    time.Time
}

// Edit is a record to be written.
type Edit struct {
	Stored
	// Turned is set if the alert opens or resolves, and not just its text changes.
	Turned bool
}

// Reconcile returns the edits that make the owner's records match its wish.
func (b *Book) Reconcile(wish Wish) []Edit {
	var edits []Edit
	wanted := make(map[string]bool, len(wish.Conditions))
	for _, condition := range wish.Conditions {
		key := condition.Key()
		wanted[key] = true
		old, had := b.byKey[key]
		if !had {
			old.Entry = b.junk[key]
			old.Entry.Key = key
		}
		fresh := Record{Alert: condition.Alert(wish.Cluster, wish.Source, wish.Now), Sets: condition.Sets, Nodes: condition.Nodes, Owner: wish.Owner}
		switch {
		case !had || old.Resolved:
			// No receipts are carried over: a resolve may have been sent and not
			// yet noted, and a repeated trigger opens no second incident.
			edits = append(edits, Edit{Stored{old.reopened(fresh), old.Entry}, true})
		case old.Owner != wish.Owner:
			// The other set of the pair has it.
		case old.Summary != fresh.Summary || old.Description != fresh.Description || !maps.Equal(old.Details, fresh.Details) ||
			!slices.Equal(old.Nodes, fresh.Nodes) || !slices.Equal(old.Remedies, fresh.Remedies):
			old.Summary, old.Description, old.Details = fresh.Summary, fresh.Description, fresh.Details
			old.Nodes, old.Remedies = fresh.Nodes, fresh.Remedies
			edits = append(edits, Edit{Stored: old})
		}
	}
	for _, key := range slices.Sorted(maps.Keys(b.byOwner[wish.Owner])) {
		if old := b.byKey[key]; !wanted[key] && old.Group == "" && !old.Resolved && !old.Concerns(wish.Unsure...) {
			old.Resolved = true
			edits = append(edits, Edit{old, true})
		}
	}
	return edits
}

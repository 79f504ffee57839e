package web

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/dsfarm/dsfarm/internal/store/events"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/view"
	"github.com/dsfarm/dsfarm/pkg/types"
)

const (
	eventsShown = 20
	// mentionsShare gives the reading of all sets' events one part in so many of the time.
	mentionsShare = 20
)

var errNotReady = errors.New("the farm is not ready")

// journal is the recent history of a set or a node, newest first.
type journal struct {
	Events []journalEntry
	Err    error
}

type journalEntry struct {
	events.Event
	// Set names the set that a node's event comes from, if it still exists.
	Set string
}

// Partial reports whether the event may have happened to more nodes than it names.
func (e journalEntry) Partial() bool { return len(e.Nodes) >= events.MaxNodes }

// newest takes entries oldest first.
func newest(entries []journalEntry) []journalEntry {
	slices.Reverse(entries)
	slices.SortStableFunc(entries, func(a, b journalEntry) int { return b.Time.Compare(a.Time) })
	return entries[:min(len(entries), eventsShown)]
}

func (s *source) readEvents(ctx context.Context, key string) (entries []journalEntry, err error) {
	if s.farm.Ready() != nil {
		return nil, errNotReady
	}
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	all, err := view.EventsOf(ctx, s.farm.Client(), key)
	for _, event := range all {
		entries = append(entries, journalEntry{Event: event.Event})
	}
	return entries, err
}

func (s *source) setJournal(ctx context.Context, ref types.SetRef) journal {
	entries, err := s.readEvents(ctx, keys.SetEvents(ref))
	return journal{Events: newest(entries), Err: err}
}

// nodeJournal merges a node's own events with those of sets that name it.
func (s *source) nodeJournal(ctx context.Context, name types.NodeName) journal {
	entries, err := s.readEvents(ctx, keys.NodeEvents(name))
	if err != nil {
		return journal{Err: err}
	}
	ofSets, err := s.mentionsOf(ctx, name)
	sets := s.sets()
	for _, event := range ofSets {
		entry := journalEntry{Event: event.Event, Set: event.Object}
		if _, no := named(sets, event.Object); no != nil {
			entry.Set, entry.Message = "", event.Object+": "+event.Message
		}
		entries = append(entries, entry)
	}
	return journal{Events: newest(entries), Err: err}
}

// mentions holds, for each node, the latest events of sets that name it.
type mentions struct {
	mu     sync.Mutex
	byNode map[types.NodeName][]*view.Event
	err    error
	due    time.Time
}

func (s *source) mentionsOf(ctx context.Context, name types.NodeName) ([]*view.Event, error) {
	m := &s.mentions
	m.mu.Lock()
	defer m.mu.Unlock()
	if began := time.Now(); began.After(m.due) {
		ctx, cancel := context.WithTimeout(ctx, readTimeout)
		defer cancel()
		var all []view.Event
		if all, m.err = view.Events(ctx, s.farm.Client(), view.Trees(keys.Events+keys.DaemonSets, keys.Events+keys.Controllers)); m.err == nil {
			m.byNode = byNode(all)
		}
		m.due = began.Add(max(memoLife, mentionsShare*time.Since(began)))
	}
	return m.byNode[name], m.err
}

// byNode takes and gives events oldest first.
func byNode(all []view.Event) map[types.NodeName][]*view.Event {
	index := map[types.NodeName][]*view.Event{}
	for _, event := range all {
		for _, node := range event.Nodes {
			earlier := index[node]
			index[node] = append(earlier[max(0, len(earlier)+1-eventsShown):], &event)
		}
	}
	return index
}

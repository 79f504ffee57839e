package plan

import (
	"slices"
	"time"

	"github.com/dsfarm/dsfarm/internal/kv"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// revisionsKept is the length of a set's history.
const revisionsKept = 10

// Memory is all that a farm must know of a set beyond what Consul shows anyway.
// It is the value of dsfarm/revisions/<kind>/<id>/state.
type Memory struct {
	// History is oldest first. Its last entry is the revision in the spec.
	History []Past `json:"history"`
	// Reported is set once any of the set's pods has had reality or health.
	Reported bool  `json:"reported,omitempty"`
	Guard    Guard `json:"guard,omitzero"`
	// Spent counts the transactions that drew on a budget. Changing it in each
	// of them means that one which Consul delays cannot land after the next.
	Spent int `json:"spent,omitempty"`
}

// Past is a revision that the spec has had.
type Past struct {
	Revision types.Revision `json:"revision"`
	Since    time.Time      `json:"since"`
	// Index lies between the intents written before Since and those after.
	Index kv.Index `json:"index"`
}

// Guard is the state of the removal guard.
type Guard struct {
	// Removed holds the removals of the last removalWindow.
	Removed []Removal `json:"removed,omitempty"`
	// Hold says why removals are held. Once set, only an approval, a change of
	// max_removals or the end of every pending removal clears it.
	Hold string `json:"hold,omitempty"`
	// HeldAt is max_removals as it was when the hold began.
	HeldAt string `json:"held_at,omitempty"`
	// Approved is the number of removals that may go in spite of the hold.
	Approved int `json:"approved,omitempty"`
	// Deleted is set once the absence of the spec has been judged.
	Deleted bool `json:"deleted,omitempty"`
}

// Removal counts the pods removed at about one time.
type Removal struct {
	At    time.Time `json:"at"`
	Count int       `json:"count"`
}

// cost is the budget that a step draws on.
type cost uint8

const (
	free cost = iota
	costsRemoval
)

// removalBucket keeps Guard.Removed to sixty entries.
const removalBucket = removalWindow / 60

// Spend returns the memory to commit together with these steps.
func (m Memory) Spend(steps []Step, now time.Time) Memory {
	m = m.clone()
	m.Spent++
	for _, step := range steps {
		if step.cost == costsRemoval {
			m.Guard.spend(now)
		}
	}
	return m
}

func (g *Guard) spend(now time.Time) {
	g.Approved = max(0, g.Approved-1)
	g.Removed = slices.DeleteFunc(g.Removed, func(r Removal) bool { return now.Sub(r.At) > removalWindow })
	at := stamp(now).Truncate(removalBucket).Add(removalBucket)
	if last := len(g.Removed) - 1; last >= 0 && g.Removed[last].At.Equal(at) {
		g.Removed[last].Count++
	} else {
		g.Removed = append(g.Removed, Removal{At: at, Count: 1})
	}
}

func (g *Guard) recent(now time.Time) (count int) {
	for _, r := range g.Removed {
		if now.Sub(r.At) <= removalWindow {
			count += r.Count
		}
	}
	return count
}

func (m Memory) clone() Memory {
	m.History = slices.Clone(m.History)
	m.Guard.Removed = slices.Clone(m.Guard.Removed)
	return m
}

// Current returns the revision of the last valid spec, if there has been one.
func (m Memory) Current() types.Revision {
	if len(m.History) == 0 {
		return ""
	}
	return m.History[len(m.History)-1].Revision
}

// Knows reports whether a revision is in the history.
func (m Memory) Knows(revision types.Revision) bool {
	return slices.ContainsFunc(m.History, func(p Past) bool { return p.Revision == revision })
}

// remember makes a revision the current one.
func (m *Memory) remember(past Past) {
	m.History = slices.DeleteFunc(m.History, func(p Past) bool { return p.Revision == past.Revision })
	m.History = append(m.History, past)
	m.History = m.History[max(0, len(m.History)-revisionsKept):]
}

// stamp returns a time as it is stored.
func stamp(now time.Time) time.Time { return now.UTC().Truncate(time.Millisecond) }

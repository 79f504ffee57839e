package check

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
	"time"
)

// Notes is where the run notes what the removal guard must remember. Each note
// is part of the transaction that it describes, so the notes are exact even if
// a reply is lost, and a snapshot restore rewinds them with all the rest.
const Notes = "chaos/notes/"

const (
	// window is the guard's ten minutes, less the time that a write can be held up.
	window = 9 * time.Minute
	// deletionsAllowed is how many specs may go in a window unquestioned.
	deletionsAllowed = 2
)

// Note is a value under Notes.
type Note struct {
	Set Set
	At  time.Time
	// Offered is an approval that the operator wrote, and Accepted its use by a farm.
	Offered  int  `json:",omitempty"`
	Accepted bool `json:",omitempty"`
	Deleted  bool `json:",omitempty"`
	Removed  int  `json:",omitempty"`
}

// NoteFor returns the note that goes with a farm's transaction, if one does.
func NoteFor(ops []Op, now time.Time) (Note, bool) {
	note := Note{At: now}
	if _, forgets := Forgets(ops); forgets {
		return note, false
	}
	for _, op := range ops {
		note.Set = cmp.Or(note.Set, Set(setInKey.FindString(op.Key)))
		if op.Deletes() && strings.HasPrefix(op.Key, "intent/") {
			note.Removed++
		}
		note.Accepted = note.Accepted || op.Deletes() && strings.HasPrefix(op.Key, "dsfarm/approvals/")
	}
	return note, note.Set != "" && (note.Removed > 0 || note.Accepted)
}

// account is one set's standing with the guard.
type account struct {
	offered, credit int
	// unapproved counts the removals in the window that had no approval.
	unapproved int
	deletedAt  time.Time
	// cleared is set if pods went without approval after the spec did.
	cleared bool
}

func (w Write) accounts() map[Set]account {
	names := w.Before.Under(Notes)
	slices.SortFunc(names, func(a, b string) int {
		return cmp.Compare(w.Before[Notes+a].ModifyIndex, w.Before[Notes+b].ModifyIndex)
	})
	accounts := map[Set]account{}
	for _, name := range names {
		var note Note
		_ = json.Unmarshal(w.Before[Notes+name].Value, &note) // the run wrote it
		a := accounts[note.Set]
		a.offered = cmp.Or(note.Offered, a.offered)
		if note.Accepted {
			a.credit, a.offered = a.credit+a.offered, 0
		}
		if note.Deleted {
			a.deletedAt = note.At
		}
		approved := min(a.credit, note.Removed)
		a.credit -= approved
		if note.Removed > approved && w.At.Sub(note.At) < window {
			a.unapproved += note.Removed - approved
			a.cleared = !a.deletedAt.IsZero()
		}
		accounts[note.Set] = a
	}
	return accounts
}

func (w Write) guarded(set Set, removed int) []Violation {
	accounts := w.accounts()
	own := accounts[set]
	if removed <= own.credit {
		return nil
	}
	if spec, ok := w.Before.active(set); ok {
		if total := own.unapproved + removed - own.credit; total > spec.MaxRemovals {
			return broke(Guard, "%s has removed %d pods without approval; max_removals is %d", set, total, spec.MaxRemovals)
		}
		return nil
	}
	var others []Set
	for other, a := range accounts {
		if other != set && a.cleared && w.At.Sub(a.deletedAt) < window {
			others = append(others, other)
		}
	}
	if len(others) >= deletionsAllowed {
		return broke(Guard, "the deleted %s lost pods without approval, as %v just had", set, others)
	}
	return nil
}

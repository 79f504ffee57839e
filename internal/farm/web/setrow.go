package web

import (
	"cmp"
	"maps"
	"slices"

	"github.com/dsfarm/dsfarm/internal/api"
	"github.com/dsfarm/dsfarm/internal/store/alertbook"
	"github.com/dsfarm/dsfarm/internal/store/status"
)

// setRow is a set's line in a table.
type setRow struct {
	api.Set
	State look
	// Stored is the set's own state, if State says that it is failing.
	Stored *look
	// Exceptions counts the set's nodes whose reason is anything but running.
	Exceptions []tally
	crashing   bool
}

func newSetRow(set api.Set) setRow {
	row := setRow{Set: set, State: stateOf(set)}
	if set.Status == nil {
		return row
	}
	row.crashing = set.Served && crashing(set.Status)
	if row.crashing && row.State.Tone != bad {
		row.State, row.Stored = stateLooks[failing], new(row.State)
	}
	counts := maps.Clone(set.Status.Reasons)
	delete(counts, status.Running)
	delete(counts, status.NotSelected)
	row.Exceptions = tallies(reasonLooks, counts, filter{Set: set.Name}.linkTo)
	return row
}

// crashing reports whether a set's pods fail and none works, or too many keep
// restarting. A state such as paused or progressing can hide either.
func crashing(st *status.Status) bool {
	return st.Available == 0 && st.Reasons[status.Unhealthy] > 0 ||
		slices.ContainsFunc(st.Problems, func(p status.Problem) bool { return p.Reason == status.Reason(alertbook.CrashLooping) })
}

func worstFirst(a, b setRow) int {
	rank := func(row setRow) int {
		if row.crashing {
			return stateLooks[failing].rank
		}
		return row.State.rank
	}
	return cmp.Compare(rank(a), rank(b))
}

// meter is a share of a set's pods. Whole counts those that the set wants and
// those that it has yet to remove, as Part does.
type meter struct {
	Part, Whole, Wanted int
	Tone                tone
}

func newMeter(part int, st *status.Status, t tone) meter {
	leaving := st.Reasons[status.Removing] + st.Reasons[status.RemovalHeld]
	return meter{Part: part, Whole: max(st.Desired+leaving, st.Scheduled, st.Available), Wanted: st.Desired, Tone: t}
}

func availableOf(st *status.Status) meter { return newMeter(st.Available, st, good) }
func updatedOf(st *status.Status) meter   { return newMeter(st.Updated, st, busy) }

package reference

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/internal/store/setstate"
	"github.com/dsfarm/dsfarm/internal/store/status"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// deletionsAllowed is how many specs may vanish in removalWindow unquestioned.
const deletionsAllowed = 2

// deletion is an entry of the list at keys.Deletions, which all farms share.
type deletion struct {
	Set types.SetRef `json:"set"`
	At  time.Time    `json:"at"`
}

// clear plans for a set whose spec is gone.
func (r *round) clear() {
	if r.plan.Undecided = !r.synced(r.missingSince); r.plan.Undecided {
		return
	}
	r.judgeDeletion()
	_, lose := r.choose()
	r.remove(lose)
	r.plan.Finished = r.state.OwnedCount(r.ref) == 0
}

// judgeDeletion decides, once, whether a missing spec was deleted on purpose.
func (r *round) judgeDeletion() {
	g := &r.memory.Guard
	if g.Deleted {
		return
	}
	*g = setstate.Guard{Removed: g.Removed, Deleted: true}
	vanishing, seen := r.state.Vanished(r.ref)
	if !seen {
		g.Hold = "no farm saw its spec being deleted"
		r.event("deleted", "the spec is missing")
		return
	}
	r.event("deleted", "the spec was deleted")

	entry := r.state.Record(keys.Deletions)
	var others []deletion
	_ = json.Unmarshal(entry.Value, &others) // a value that is no list starts afresh
	others = slices.DeleteFunc(others, func(d deletion) bool { return d.Set == r.ref || r.now.Sub(d.At) > removalWindow })
	switch {
	case vanishing.Together > 1:
		g.Hold = fmt.Sprintf("%d specs vanished at once", vanishing.Together)
	case r.state.NodeCount() == 0:
		g.Hold = r.excess(1)
	case len(others) >= deletionsAllowed:
		g.Hold = "this is at least the third spec to vanish in 10 minutes"
	}
	// A full list has nothing to learn from this set for now, and leaving it be
	// spares a thousand deleted sets a race for one key.
	at := setstate.Stamp(vanishing.At)
	sameMoment := slices.DeleteFunc(slices.Clone(others), func(d deletion) bool { return at.Sub(d.At).Abs() > time.Second })
	if len(sameMoment) <= deletionsAllowed {
		others = append(others[max(0, len(others)-deletionsAllowed):], deletion{Set: r.ref, At: at})
		r.plan.Records = append(r.plan.Records, kv.Replace(entry, status.Encode(others)))
	}
}

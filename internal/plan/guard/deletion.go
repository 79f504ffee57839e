package guard

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/dsfarm/dsfarm/internal/fleet"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/internal/store/setstate"
	"github.com/dsfarm/dsfarm/internal/store/status"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// deletionsAllowed is how many specs may vanish in the window unquestioned.
const deletionsAllowed = 2

// deletion is an entry of the list at keys.Deletions, which all farms share.
type deletion struct {
	Set types.SetRef `json:"set"`
	At  time.Time    `json:"at"`
}

// JudgeDeletion decides whether a missing spec was deleted on purpose. The
// operations must be committed with the result.
func JudgeDeletion(g setstate.Guard, set *fleet.Excerpt, prefix keys.Prefix, now time.Time) (setstate.Guard, []kv.Op) {
	g = setstate.Guard{Removed: g.Removed, Deleted: true}
	if set.Vanishing == nil {
		g.Hold = "no farm saw its spec being deleted"
		return g, nil
	}
	var others []deletion
	_ = json.Unmarshal(set.Deletions.Value, &others) // a value that is no list starts afresh
	others = slices.DeleteFunc(others, func(d deletion) bool { return d.Set == set.Ref || now.Sub(d.At) > window })
	switch {
	case set.Vanishing.Together > 1:
		g.Hold = fmt.Sprintf("%d specs vanished at once", set.Vanishing.Together)
	case set.NodeCount == 0:
		g.Hold = noNodes(prefix)
	case len(others) >= deletionsAllowed:
		g.Hold = "this is at least the third spec to vanish in 10 minutes"
	}
	// A full list has nothing to learn from this set for now, and leaving it be
	// spares a thousand deleted sets a race for one key.
	at := setstate.Stamp(set.Vanishing.At)
	sameMoment := slices.DeleteFunc(slices.Clone(others), func(d deletion) bool { return at.Sub(d.At).Abs() > time.Second })
	if len(sameMoment) > deletionsAllowed {
		return g, nil
	}
	others = append(others[max(0, len(others)-deletionsAllowed):], deletion{Set: set.Ref, At: at})
	return g, []kv.Op{kv.Replace(set.Deletions, status.Encode(others))}
}

// Package guard decides how many of a set's pods may be removed.
package guard

import (
	"fmt"
	"slices"
	"time"

	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/setstate"
	"github.com/dsfarm/dsfarm/pkg/types"
)

const (
	// window is how long a removal, or a vanished spec, counts against the next.
	window = 10 * time.Minute
	// bucket keeps Guard.Removed to sixty entries.
	bucket = window / 60
	// percentFloor is the fewest pods that a max_removals percentage stands for.
	percentFloor = 10
)

// Losses are the removals that a set means to make, and what they are judged by.
type Losses struct {
	// Pending includes those still in their grace. Due is set once one is not.
	Pending int
	Due     bool
	// InDoubt is set if a controller has more replicas to lose, which are not
	// pending only because their successors do not count as available just now.
	InDoubt bool

	Limit types.Amount
	// Pods is the number that a percentage is of. The removals on nodes that are up,
	// PendingUp, must also keep to that percentage of the pods there, PodsUp.
	Pods, PodsUp, PendingUp int
	// NoNodes is set if labels/node/ is empty.
	NoNodes bool
	// Approval is the number of removals that an operator's approval is for.
	Approval int

	Prefix keys.Prefix
	Now    time.Time
}

// Ruling says how many of the pending removals may go.
type Ruling struct {
	Allowed int
	// Approved is not zero if the approval has been used up, for that many.
	Approved int
}

// Judge begins a hold when the first removal is due, and ends it when it is
// approved, wholly undone, or max_removals changes. A deleted set's hold comes
// from JudgeDeletion, and only an approval ends it.
func Judge(g setstate.Guard, l Losses) (setstate.Guard, Ruling) {
	if !l.InDoubt {
		g.Approved = min(g.Approved, l.Pending)
	}
	if !g.Deleted {
		g = review(g, l)
	}
	if g.Hold == "" {
		return g, Ruling{Allowed: l.Pending}
	}
	approved := min(l.Approval, max(0, l.Pending-g.Approved))
	g.Approved += approved
	if approved > 0 && g.Approved == l.Pending {
		g.Hold, g.HeldAt = "", ""
	}
	return g, Ruling{Allowed: g.Approved, Approved: approved}
}

func review(g setstate.Guard, l Losses) setstate.Guard {
	wasHeld := g.Hold != ""
	if l.Pending == g.Approved && !l.InDoubt || g.HeldAt != l.Limit.String() {
		g.Hold, g.HeldAt = "", ""
	}
	if g.Hold == "" && (l.Due || wasHeld) && l.Pending > g.Approved {
		g.Hold = excess(g, l)
	}
	if g.Hold != "" {
		g.HeldAt = l.Limit.String()
	}
	return g
}

// excess says why the pending removals are too many, or nothing.
func excess(g setstate.Guard, l Losses) string {
	if l.NoNodes {
		return noNodes(l.Prefix)
	}
	recent, recentUp := 0, 0
	for _, r := range g.Removed {
		if l.Now.Sub(r.At) <= window {
			recent, recentUp = recent+r.Count, recentUp+r.Count-r.Down
		}
	}
	if limit := limitOf(l.Limit, l.Pods+recent); l.Pending+recent > limit {
		return fmt.Sprintf("max_removals (%s) allows %d in 10 minutes, and %d went in that time", l.Limit, limit, recent)
	}
	if limit := limitOf(l.Limit, l.PodsUp+recentUp); l.PendingUp > 0 && l.PendingUp+recentUp > limit {
		return fmt.Sprintf("max_removals (%s) allows %d on the nodes that are up in 10 minutes, and %d went in that time", l.Limit, limit, recentUp)
	}
	return ""
}

func limitOf(limit types.Amount, pods int) int {
	if limit.Percent && limit.Value > 0 {
		return max(limit.Of(pods), percentFloor)
	}
	return limit.Of(pods)
}

func noNodes(prefix keys.Prefix) string { return prefix.Full(string(keys.NodeLabels)) + " is empty" }

// Spend counts removals that are being made, some of them on nodes that are down.
func Spend(g setstate.Guard, removals, down int, now time.Time) setstate.Guard {
	if removals == 0 {
		return g
	}
	g.Approved = max(0, g.Approved-removals)
	g.Removed = slices.DeleteFunc(slices.Clone(g.Removed), func(r setstate.Removal) bool { return now.Sub(r.At) > window })
	at := setstate.Stamp(now).Truncate(bucket).Add(bucket)
	if last := len(g.Removed) - 1; last >= 0 && g.Removed[last].At.Equal(at) {
		g.Removed[last].Count += removals
		g.Removed[last].Down += down
	} else {
		g.Removed = append(g.Removed, setstate.Removal{At: at, Count: removals, Down: down})
	}
	return g
}

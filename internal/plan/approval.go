package plan

import (
	"strconv"
	"time"

	"github.com/dsfarm/dsfarm/internal/fleet"
	"github.com/dsfarm/dsfarm/internal/plan/rollout"
	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/internal/store/setstate"
)

// approvalLifetime is how long an approval waits for something to approve. One
// that waited for ever would wave through next month's accident.
const approvalLifetime = 10 * time.Minute

// The approvals that are words.
const (
	// Promote lets a canary go on.
	Promote = "promote"
	// Reset has a set whose state is lost start afresh.
	Reset = "reset"
)

// approval is a set's dsfarm/approvals/ key.
type approval struct {
	kv.Entry
	removals       int
	promote, reset bool
}

func readApproval(entry kv.Entry) approval {
	if !entry.Exists() {
		return approval{Entry: entry}
	}
	text := fleet.ApprovalWord(entry)
	a := approval{Entry: entry, promote: text == Promote, reset: text == Reset}
	if removals, err := strconv.Atoi(text); err == nil {
		a.removals = max(0, removals)
	}
	return a
}

func (a approval) senseless() bool { return a.Exists() && !a.promote && !a.reset && a.removals == 0 }

// promotion says what the approval means for the canary of a set's current revision.
func (a approval) promotion(state setstate.State) rollout.Promotion {
	switch {
	case !a.promote:
		return rollout.NoPromotion
	case a.ModifyIndex < state.History[len(state.History)-1].Index:
		return rollout.StalePromotion
	default:
		return rollout.Promoted
	}
}

// use deletes the approval, in the transaction that records its effect. The
// delete alone would succeed on one that was withdrawn.
func (a approval) use() []kv.Op {
	return []kv.Op{kv.Unchanged(a.Key, a.ModifyIndex), kv.Remove(a.Key, a.ModifyIndex)}
}

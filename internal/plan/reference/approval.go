package reference

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/dsfarm/dsfarm/internal/spec/document"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/internal/store/status"
)

// approvalLifetime is how long an approval waits for something to approve. One
// that waited for ever would wave through next month's accident.
const approvalLifetime = 10 * time.Minute

// Promote is the approval that lets a canary go on.
const Promote = "promote"

// approval is the value of a set's dsfarm/approvals/ key.
type approval struct {
	removals int
	promote  bool
}

// sighting is when the planner first saw one version of the approval key.
type sighting struct {
	index kv.Index
	at    time.Time
}

func (r *round) approvalEntry() kv.Entry { return r.state.Record(keys.Approval(r.ref)) }

// readApproval reports false if there is no approval that makes sense.
func (r *round) readApproval() (approval, bool) {
	text, _ := document.Text(r.approvalEntry().Value)
	text = strings.Trim(strings.TrimSpace(text), `"'`)
	if strings.EqualFold(text, Promote) {
		return approval{promote: true}, true
	}
	removals, err := strconv.Atoi(text)
	return approval{removals: removals}, err == nil && removals > 0
}

// useApproval deletes the approval in the transaction that records its effect.
func (r *round) useApproval(kind, message string) {
	entry := r.approvalEntry()
	// The delete alone would succeed on an approval that was withdrawn.
	r.plan.Records = append(r.plan.Records, kv.Unchanged(entry.Key, entry.ModifyIndex), kv.Remove(entry.Key, entry.ModifyIndex))
	r.approvalUsed = true
	r.event(kind, message)
}

func (r *round) expireApproval() {
	entry := r.approvalEntry()
	if !entry.Exists() || r.approvalUsed {
		return
	}
	if r.approval.index != entry.ModifyIndex {
		r.approval = sighting{index: entry.ModifyIndex, at: r.now}
	}
	if r.elapsed(r.approval.at, approvalLifetime) {
		r.useApproval("approval_expired", "an approval was deleted: it found nothing to approve in 10 minutes")
	} else if _, ok := r.readApproval(); !ok {
		r.problem(status.InvalidApproval, nil, fmt.Sprintf(
			"%s is neither a number above 0 nor the word %s, so it approves nothing. Write it again.", r.prefix.Arg(entry.Key), Promote))
	}
}

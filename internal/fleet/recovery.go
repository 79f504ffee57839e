package fleet

import (
	"time"

	"github.com/dsfarm/dsfarm/internal/store/kv"
)

// Yes is the value of keys.Recovery.
const Yes = "yes"

// Recovering reports whether an operator has accepted a store that went back.
func (s *State) Recovering() bool { return s.recovering }

// RecoveryEnd returns when an approval to recover lapses, or zero until the leading farm
// has said. It is in the key's flags, so one that a snapshot brings back is known for old.
func RecoveryEnd(approval kv.Entry) time.Time {
	if approval.Flags == 0 {
		return time.Time{}
	}
	return time.Unix(int64(approval.Flags), 0) //nolint:gosec // too large a number is a time long past
}

// EndRecoveryAt returns the write that gives an approval its end.
func EndRecoveryAt(approval kv.Entry, end time.Time) kv.Op {
	op := kv.Put(approval.Key, approval.ModifyIndex, approval.Value)
	op.Flags = kv.Flags(end.Unix()) //nolint:gosec // it is after 1970
	return op
}

func approvesRecovery(approval kv.Entry, now time.Time) bool {
	end := RecoveryEnd(approval)
	return approval.Exists() && ApprovalWord(approval) == Yes && (end.IsZero() || now.Before(end))
}

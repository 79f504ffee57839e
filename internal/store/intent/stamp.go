// Package intent holds what a farm tells an agent beside a manifest. The value of
// an intent is P2's, so this travels in the key's flags, which P2 ignores.
package intent

import (
	"time"

	"github.com/dsfarm/dsfarm/internal/store/kv"
)

// A stamp takes 53 bits, so that it survives an export's trip through a program
// that reads every number as a float.
const (
	indexBits  = 37
	maxIndex   = 1<<indexBits - 1
	maxSeconds = 1<<16 - 1
)

// Stamp is the flags of an intent. Whatever else writes one leaves it zero.
type Stamp struct {
	// After is an index up to which the farm knew the pod's intents. An agent that
	// has followed a later one is looking at a key from the past.
	After kv.Index
	// MinReady, unless zero, asks the agent to say when the pod has passed its check
	// for that long. It is in whole seconds, rounded up.
	MinReady time.Duration
}

// Flags leaves out a field that does not fit.
func (s Stamp) Flags() (flags kv.Flags) {
	if s.After <= maxIndex {
		flags = kv.Flags(s.After)
	}
	if seconds := (s.MinReady + time.Second - 1) / time.Second; seconds > 0 && seconds <= maxSeconds {
		flags |= kv.Flags(seconds) << indexBits
	}
	return flags
}

// StampOf reads an intent's stamp.
func StampOf(entry kv.Entry) Stamp {
	return Stamp{After: kv.Index(entry.Flags & maxIndex), MinReady: time.Duration(entry.Flags>>indexBits&maxSeconds) * time.Second}
}

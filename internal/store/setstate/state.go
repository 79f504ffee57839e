// Package setstate is what farms store of a set under dsfarm/revisions/: its state,
// and its past manifests.
package setstate

import (
	"slices"
	"time"

	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// revisionsKept is the length of a set's history.
const revisionsKept = 10

// State is all that a farm must know of a set beyond what Consul shows anyway.
// It is the value of dsfarm/revisions/<kind>/<id>/state.
type State struct {
	// History is oldest first. Its last entry is the revision in the spec.
	History []Past `json:"history"`
	// KnownSince is an index after which the farm wrote only revisions that are
	// in History.
	KnownSince kv.Index `json:"known_since,omitempty"`
	// Reported is set once any of the set's pods has had reality or health.
	Reported bool    `json:"reported,omitempty"`
	Guard    Guard   `json:"guard,omitzero"`
	Rollout  Rollout `json:"rollout,omitzero"`
	Scale    Scale   `json:"scale,omitzero"`
	// Spent counts the transactions that drew on a budget. Changing it in each
	// of them means that one which Consul delays cannot land after the next.
	Spent int `json:"spent,omitempty"`
	// Reset is when an operator had the set start afresh, after its state was lost.
	Reset time.Time `json:"reset,omitzero"`
}

// Past is a revision that the spec has had.
type Past struct {
	Revision types.Revision `json:"revision"`
	Since    time.Time      `json:"since"`
	// Index is that of the spec which brought the revision.
	Index kv.Index `json:"index"`
	// Good is set once the revision has rolled out.
	Good bool `json:"good,omitempty"`
}

// Rollout is where the rollout stands.
type Rollout struct {
	// Good is the last revision that rolled out.
	Good types.Revision `json:"last_good,omitempty"`
	// After is not zero while a rollout is open: across revisions, until every live
	// pod has the target and none is charged. Intents with a higher index are the
	// rollout's, which is all that a farm of format 1 goes by.
	After kv.Index `json:"after,omitempty"`
	// Opened is when that began, and Given the base revisions handed out since. A farm of
	// format 1 drops both, with the charges.
	Opened time.Time        `json:"opened,omitzero"`
	Given  []types.Revision `json:"given,omitempty"`
	// Charged are the nodes, in name order, whose pod has not been available since
	// the rollout changed it. ChargedCordoned were cordoned at that time.
	Charged         []types.NodeName `json:"charged,omitempty"`
	ChargedCordoned []types.NodeName `json:"charged_cordoned,omitempty"`
	// Revalued are the first nodes, in name order, that it has updated for their own
	// labels or secrets. ValuesProven is set once a canary of them has been available.
	Revalued     []types.NodeName `json:"revalued,omitempty"`
	ValuesProven bool             `json:"values_proven,omitempty"`
	// Promoted is set once the current revision needs no canary.
	Promoted bool `json:"promoted,omitempty"`
	// Passed is the last revision before it that needed none any more.
	Passed types.Revision `json:"passed,omitempty"`

	// Wave names the wave that has begun and has yet to end, and Baked those that have ended.
	Wave  string   `json:"wave,omitempty"`
	Baked []string `json:"baked,omitempty"`
	// BakeBegan is zero unless the canary or a wave is baking, or has baked and awaits
	// promotion, which BakeOver says. BakeFailedOn has a node for each time that it failed.
	BakeBegan    time.Time        `json:"bake_began,omitzero"`
	BakeOver     bool             `json:"bake_over,omitempty"`
	BakeFailedOn []types.NodeName `json:"bake_failed_on,omitempty"`

	// Back is set until a rollback has reached every live pod.
	Back bool `json:"going_back,omitempty"`
	// Failed is the current revision, if it was rolled back.
	Failed        types.Revision `json:"rolled_back,omitempty"`
	FailedBecause string         `json:"rolled_back_because,omitempty"`
	// Excused are the nodes, in name order, that have been unavailable since
	// before a rollback began.
	Excused []types.NodeName `json:"excused,omitempty"`

	// ProgressAt is zero while the progress deadline does not run. Best is the
	// most pods that have been available at the target in that time.
	ProgressAt time.Time `json:"progress_at,omitzero"`
	Best       int       `json:"best,omitempty"`
	// Stuck is the number of charged pods when the stall began.
	Stalled bool `json:"stalled,omitempty"`
	Stuck   int  `json:"stuck,omitempty"`

	// Unavailable is set while pods_unavailable fires, and Looping while crash_looping does.
	Unavailable bool `json:"unavailable,omitempty"`
	Looping     bool `json:"looping,omitempty"`
}

// Open reports whether a rollout is under way.
func (r Rollout) Open() bool { return r.After != 0 }

// NextRevision returns what carries over when the manifest changes.
func (r Rollout) NextRevision() Rollout {
	return Rollout{
		Good: r.Good, After: r.After, Opened: r.Opened, Given: r.Given,
		Charged: r.Charged, ChargedCordoned: r.ChargedCordoned, Revalued: r.Revalued, ValuesProven: r.ValuesProven,
		Unavailable: r.Unavailable, Looping: r.Looping,
	}
}

// Progress starts the progress deadline afresh.
func (r *Rollout) Progress(now time.Time) { r.ProgressAt, r.Stalled, r.Stuck = Stamp(now), false, 0 }

// Rest stops the progress deadline.
func (r *Rollout) Rest() { r.ProgressAt, r.Best, r.Stalled, r.Stuck = time.Time{}, 0, false, 0 }

// Scale is what only a replication controller remembers.
type Scale struct {
	// Replicas is the last replicas_desired, and Lowered the number of removals
	// that lowering it still calls for.
	Replicas int `json:"replicas,omitempty"`
	Lowered  int `json:"lowered,omitempty"`
	// Labels are the keys that pod_labels has had, so that one which is dropped
	// from the spec is dropped from the pods.
	Labels []string `json:"labels,omitempty"`
	// Overdue is from a farm of format 1, which kept no times of nodes that are
	// down: the replicas' nodes that had been so for replace_after.
	Overdue []types.NodeName `json:"overdue,omitempty"`
}

// Guard is the state of the removal guard.
type Guard struct {
	// Removed holds the removals of the last ten minutes.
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
	// Down is how many of those were on nodes that were down.
	Down int `json:"down,omitempty"`
}

// Clone returns a state whose history can be changed. The other lists are only
// ever replaced whole.
func (s State) Clone() State {
	s.History = slices.Clone(s.History)
	return s
}

// StoredAt returns the state as it must be read from a key with this
// ModifyIndex. Every index in a state is older than the write that stored it, so
// one that is not comes from another store, by `consul kv import`. An import goes
// in key order: approvals, then the state, then intents. With the indexes
// lowered to the key's own, an open rollout of format 1 has therefore reached every
// pod, and only a promotion given after the import counts.
func (s State) StoredAt(index kv.Index) State {
	s = s.Clone()
	s.KnownSince, s.Rollout.After = min(s.KnownSince, index), min(s.Rollout.After, index)
	for i := range s.History {
		s.History[i].Index = min(s.History[i].Index, index)
	}
	return s
}

// Current returns the revision of the last valid spec, if there has been one.
func (s State) Current() types.Revision {
	if len(s.History) == 0 {
		return ""
	}
	return s.History[len(s.History)-1].Revision
}

// PassedBefore returns what Rollout.Passed is, or will be, under a spec with this revision.
func (s State) PassedBefore(revision types.Revision) types.Revision {
	if revision != s.Current() && s.Rollout.Promoted && s.Rollout.Failed == "" {
		return s.Current()
	}
	return s.Rollout.Passed
}

// Knows reports whether a revision is in the history.
func (s State) Knows(revision types.Revision) bool {
	return slices.ContainsFunc(s.History, func(p Past) bool { return p.Revision == revision })
}

// Remember makes a revision the current one, and reports whether it has been
// good before. No intent that exists has an index above highWater.
func (s *State) Remember(past Past, highWater kv.Index) (wasGood bool) {
	if len(s.History) == 0 {
		s.KnownSince = highWater
	}
	if at := slices.IndexFunc(s.History, func(p Past) bool { return p.Revision == past.Revision }); at >= 0 {
		past.Good = s.History[at].Good
		s.History = slices.Delete(s.History, at, at+1)
	}
	s.History = append(s.History, past)
	if len(s.History) > revisionsKept {
		oldest := 0
		if s.History[0].Revision == s.Rollout.Good {
			oldest = 1 // the last good one is never dropped
		}
		s.Rollout.Given = slices.DeleteFunc(slices.Clone(s.Rollout.Given), func(r types.Revision) bool { return r == s.History[oldest].Revision })
		s.History, s.KnownSince = slices.Delete(s.History, oldest, oldest+1), highWater
	}
	return past.Good
}

// Stamp returns a time as it is stored.
func Stamp(now time.Time) time.Time { return now.UTC().Truncate(time.Millisecond) }

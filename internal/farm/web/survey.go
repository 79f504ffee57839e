package web

import (
	"context"
	"iter"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/dsfarm/dsfarm/internal/api"
	"github.com/dsfarm/dsfarm/internal/fleet"
	"github.com/dsfarm/dsfarm/internal/plan"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/internal/store/setstate"
	"github.com/dsfarm/dsfarm/internal/view"
	"github.com/dsfarm/dsfarm/pkg/types"
)

const (
	// Previews get one part in surveyShare of one core, and can save up surveyBurst.
	surveyShare = 10
	surveyBurst = time.Second
	// overdraft keeps a set's own page live beside an overview that spends it all.
	overdraft = 200 * time.Millisecond
	// readCost is charged for a read of Consul, which holds them to 100 a second.
	readCost = time.Millisecond

	// A preview is due again after changedLife if its set's status or spec has
	// changed, and otherwise after quietLife.
	changedLife = time.Second
	quietLife   = 3 * time.Second
	historyLife = time.Minute
)

// budget is the time that previews may take. It fills as time passes.
type budget struct {
	credit time.Duration
	filled time.Time
}

func (b *budget) left(now time.Time) time.Duration {
	b.credit = min(surveyBurst, b.credit+now.Sub(b.filled)/surveyShare)
	b.filled = now
	return b.credit
}

// finding is one preview of one set. It never changes.
type finding struct {
	at      time.Time
	version version
	// nodes is in name order. Most share a verdict, so each has an index into
	// distinct, whose entries have no Node.
	nodes    []types.NodeName
	index    []int32
	distinct []plan.Verdict
}

// version identifies a set's spec and stored status.
type version struct{ spec, status kv.Index }

func newFinding(verdicts []plan.Verdict, at time.Time, v version) *finding {
	f := &finding{at: at, version: v, nodes: make([]types.NodeName, len(verdicts)), index: make([]int32, len(verdicts))}
	seen := map[plan.Verdict]int32{}
	for i, verdict := range verdicts {
		f.nodes[i], verdict.Node = verdict.Node, ""
		n, ok := seen[verdict]
		if !ok {
			n = int32(len(f.distinct))
			seen[verdict], f.distinct = n, append(f.distinct, verdict)
		}
		f.index[i] = n
	}
	return f
}

func (f *finding) verdict(i int) plan.Verdict {
	v := f.distinct[f.index[i]]
	v.Node = f.nodes[i]
	return v
}

func (f *finding) all() iter.Seq[plan.Verdict] {
	return func(yield func(plan.Verdict) bool) {
		for i := 0; i < len(f.nodes) && yield(f.verdict(i)); i++ {
		}
	}
}

func (f *finding) of(node types.NodeName) (plan.Verdict, bool) {
	if i, ok := slices.BinarySearch(f.nodes, node); ok {
		return f.verdict(i), true
	}
	return plan.Verdict{}, false
}

// past is a set's history, and when it was last known to be current.
type past struct {
	*setstate.Folder
	checked time.Time
	version version
}

// survey keeps the latest preview of each set. Requests drive it, so it costs
// nothing while nobody looks.
type survey struct {
	mu       sync.Mutex
	budget   budget
	findings map[types.SetRef]*finding
	pasts    map[types.SetRef]past
}

// findings renews the previews of some sets, longest due first, as far as the
// budget goes. A set that has none yet is left out of the result.
func (s *source) findings(ctx context.Context, sets ...api.Set) map[types.SetRef]*finding {
	// The clock starts before the wait for the lock, so that waits do not add up.
	deadline := time.Now().Add(surveyBurst)
	s.survey.mu.Lock()
	defer s.survey.mu.Unlock()
	s.forgetGone()
	floor := time.Duration(0)
	if len(sets) == 1 {
		floor = -overdraft
	}
	for _, ref := range s.due(sets) {
		if now := time.Now(); s.survey.budget.left(now) <= floor || now.After(deadline) {
			break
		}
		s.preview(ctx, ref)
	}
	found := make(map[types.SetRef]*finding, len(sets))
	for _, set := range sets {
		if f := s.survey.findings[set.SetRef]; f != nil {
			found[set.SetRef] = f
		}
	}
	return found
}

func (s *source) forgetGone() {
	if s.survey.findings == nil {
		s.survey.findings, s.survey.pasts = map[types.SetRef]*finding{}, map[types.SetRef]past{}
	}
	s.farm.View().Read(func(state *fleet.State) {
		maps.DeleteFunc(s.survey.findings, func(ref types.SetRef, _ *finding) bool { return !state.Mentions(ref) })
	})
	maps.DeleteFunc(s.survey.pasts, func(ref types.SetRef, _ past) bool { return s.survey.findings[ref] == nil })
}

func (s *source) version(ref types.SetRef) (v version) {
	s.farm.View().Read(func(state *fleet.State) {
		v.status = state.Entry(keys.Status(ref)).ModifyIndex
		if set := state.Set(ref); set != nil {
			v.spec = set.Entry.ModifyIndex
		}
	})
	return v
}

func (s *source) due(sets []api.Set) []types.SetRef {
	when := map[types.SetRef]time.Time{}
	var refs []types.SetRef
	for _, set := range sets {
		if f := s.survey.findings[set.SetRef]; f != nil && f.version == s.version(set.SetRef) {
			when[set.SetRef] = f.at.Add(quietLife)
		} else if f != nil {
			when[set.SetRef] = f.at.Add(changedLife)
		}
		if !when[set.SetRef].After(time.Now()) {
			refs = append(refs, set.SetRef)
		}
	}
	slices.SortStableFunc(refs, func(a, b types.SetRef) int { return when[a].Compare(when[b]) })
	return refs
}

// preview leaves the last finding to age if the set's history cannot be read,
// since a plan without it would give wrong reasons.
func (s *source) preview(ctx context.Context, ref types.SetRef) {
	v := s.version(ref)
	h, ok := s.history(ctx, ref, v)
	if !ok {
		return
	}
	began := time.Now()
	verdicts := plan.NewPreview(s.farm.Client().Prefix(), plan.Now, plan.Input{Fleet: s.farm.View(), Stored: h, Now: began}).Verdicts()
	s.survey.findings[ref] = newFinding(verdicts, began, v)
	s.survey.budget.credit -= time.Since(began)
}

func (s *source) history(ctx context.Context, ref types.SetRef, v version) (*setstate.Folder, bool) {
	known, had := s.survey.pasts[ref]
	if had && known.version == v && time.Since(known.checked) < historyLife {
		return known.Folder, true
	}
	if s.farm.Ready() != nil {
		return known.Folder, had
	}
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	if had {
		s.survey.budget.credit -= readCost
		entry, err := s.farm.Client().Get(ctx, keys.State(ref))
		if err != nil {
			return nil, false
		}
		had = entry.ModifyIndex == known.Entry.ModifyIndex
	}
	if !had {
		var err error
		s.survey.budget.credit -= readCost
		if known.Folder, err = view.LoadHistory(ctx, s.farm.Client(), ref); err != nil {
			return nil, false
		}
		s.survey.budget.credit -= readCost * time.Duration(len(known.State.History))
	}
	s.survey.pasts[ref] = past{Folder: known.Folder, checked: time.Now(), version: v}
	return known.Folder, true
}

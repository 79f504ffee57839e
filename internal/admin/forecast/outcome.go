package forecast

import (
	"cmp"
	"slices"

	"github.com/dsfarm/dsfarm/internal/plan"
	"github.com/dsfarm/dsfarm/internal/store/alertbook"
	"github.com/dsfarm/dsfarm/internal/store/status"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// forecast describes the end of a simulation. A set that the change only brushes
// is left out unless something happens to it.
func (sim *simulation) forecast(conflicts []Conflict) Forecast {
	forecast := Empty()
	forecast.Conflicts = conflicts
	for _, ref := range sim.Sets {
		set, named := sim.describe(ref), slices.Contains(sim.Named, ref)
		if !sim.fates[ref].eventually.empty() || named && (sim.focus == nil || set.Guard.Holds || len(set.Waiting) > 0) {
			forecast.Sets = append(forecast.Sets, set)
		}
	}
	for way, nodes := range sim.passed {
		if len(nodes) > 0 {
			forecast.Handovers = append(forecast.Handovers, Handover{PodID: way.pod, From: way.from.String(), To: way.to.String(), Nodes: nodes.Sorted()})
		}
	}
	slices.SortFunc(forecast.Handovers, func(a, b Handover) int { return cmp.Or(cmp.Compare(a.From, b.From), cmp.Compare(a.To, b.To)) })
	return forecast
}

func (sim *simulation) describe(ref types.SetRef) Set {
	f := sim.fates[ref]
	st := f.last.Status
	set := Set{
		SetRef: ref, Name: ref.String(), PodID: f.pod, Revision: st.Revision, MaxUnavailable: f.budget,
		Waves: f.pace.waves, WaveCount: f.pace.waveCount, Bake: f.pace.bake,
		Now: f.now.effects(), Eventually: f.eventually.effects(),
		Waiting: []Waiting{}, Guard: Guard{Nodes: []types.NodeName{}}, Problems: []status.Problem{},
	}
	if f.last.Finished {
		set.Revision = ""
	} else {
		set.State = st.State
	}
	for _, problem := range st.Problems {
		if !toldElsewhere(problem.Reason) && (sim.focus == nil || problem.Reason != status.SpecWarning) {
			set.Problems = append(set.Problems, problem)
		}
	}
	for _, v := range f.last.Verdicts() {
		switch {
		case v.Reason == status.RemovalHeld:
			set.Guard.Holds, set.Guard.Why, set.Guard.Nodes = true, f.last.State.Guard.Hold, append(set.Guard.Nodes, v.Node)
		case sim.inFocus(v.Node) && waits(ref, st, v):
			at := slices.IndexFunc(set.Waiting, func(w Waiting) bool { return w.Reason == v.Reason })
			if at < 0 {
				at, set.Waiting = len(set.Waiting), append(set.Waiting, Waiting{Reason: v.Reason, Detail: v.Detail})
			}
			set.Waiting[at].Nodes = append(set.Waiting[at].Nodes, v.Node)
		}
	}
	return set
}

// toldElsewhere reports whether a forecast has a field for a kind of problem.
func toldElsewhere(reason status.Reason) bool {
	switch reason {
	case status.Reason(alertbook.Contention), status.Reason(alertbook.Overlap), status.Reason(alertbook.RemovalsHeld), status.Contended, status.InvalidLabels, status.Required:
		return true
	default:
		return reason.IsGate()
	}
}

// waits reports whether a node is left other than as the set would have it.
func waits(ref types.SetRef, st status.Status, v plan.Verdict) bool {
	switch v.Reason {
	case status.NotSelected, status.Running, status.Starting, status.Unhealthy:
		return false
	case status.Removing, status.Required, status.InvalidLabels:
		return true
	default:
		if v.Owned {
			return !v.Current
		}
		return ref.Kind == types.DaemonSet || st.Scheduled < st.Desired
	}
}

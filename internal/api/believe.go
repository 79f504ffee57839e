package api

import (
	"slices"

	"github.com/dsfarm/dsfarm/internal/plan"
	"github.com/dsfarm/dsfarm/internal/store/status"
)

// BelieveStatus corrects a preview's verdicts. A preview has no timers, so only
// the stored status knows which pods have run out of time.
func BelieveStatus(set Set, verdicts []plan.Verdict) {
	st := set.Status
	if st == nil || !set.Observed {
		return
	}
	at := slices.IndexFunc(st.Problems, func(p status.Problem) bool { return p.Reason == status.Unhealthy })
	if at < 0 {
		return
	}
	named := st.Problems[at].Nodes
	// A problem names only its first nodes. The counts can vouch for the rest.
	allTimedOut := st.Reasons[status.Unhealthy] > len(named) && st.Reasons[status.Starting] == 0
	for i := range verdicts {
		v := &verdicts[i]
		if !v.Owned || v.Reason == status.Unhealthy {
			continue
		}
		switch starting := v.Reason == status.Starting; {
		case starting && (allTimedOut || slices.Contains(named, v.Node)):
			v.Reason, v.Detail = status.Unhealthy, "the pod was not available in time; "+v.Detail
		case slices.Contains(named, v.Node):
			v.Reason, v.Detail, v.Available = status.Unhealthy, "the farm that serves the set finds the pod unhealthy", false
		}
	}
}

package reference

import (
	"fmt"
	"slices"

	"github.com/dsfarm/dsfarm/internal/base/words"
	"github.com/dsfarm/dsfarm/internal/store/alertbook"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/status"
)

// reportRollout says what a person must know of the rollout, and alerts.
func (r *round) reportRollout() {
	ro := &r.memory.Rollout
	if ro.Stalled {
		r.reportStall()
	}
	if ro.Failed != "" {
		r.raise(alertbook.RolledBack, nil, fmt.Sprintf("%s was rolled back from revision %s", r.ref, ro.Failed),
			fmt.Sprintf("Revision %s was given up because %s. The set stays at %s until the manifest in %s changes.",
				ro.Failed, ro.FailedBecause, r.target.Revision, r.prefix.Arg(keys.Spec(r.ref))))
	}
	if r.awaitsPromotion {
		r.problem(status.AwaitsPromotion, nil, fmt.Sprintf("The canary is available on %s. To go on, run: consul kv put %s %s",
			words.Count(r.census.proven, "node"), r.prefix.Arg(keys.Approval(r.ref)), Promote))
	}
	r.reportUnavailable()
}

// ailing reports whether a pod that should be available is not, on a node that
// nobody has written off.
func ailing(s *spot) bool { return s.kept() && !s.available && !s.down && !s.cordoned() }

func (r *round) reportStall() {
	stuck := r.census.charged
	if len(stuck) == 0 {
		stuck = r.where(ailing)
	}
	var advice string
	switch {
	case len(stuck) > 0:
		advice = fmt.Sprintf("%s: %s. Put a better manifest, or the last good one, in the spec. If the node is at fault, go on without it: consul kv put %s stalled",
			stuck[0].node.Name, stuck[0].detail, r.prefix.Arg(keys.Taint(stuck[0].node.Name, keys.Cordoned)))
	case r.minHealthBinds:
		stuck = r.census.behind
		advice = fmt.Sprintf("%s available, and min_health is %d, so none may be replaced. Lower min_health, or add nodes.",
			words.Count(r.census.available, "pod"), r.spec.MinHealth)
	default:
		stuck = r.where(func(s *spot) bool { return s.reason == status.Waiting || s.reason.IsGate() && s.owned })
		if len(stuck) > 0 {
			advice = fmt.Sprintf("%s: %s.", stuck[0].node.Name, stuck[0].detail)
		}
	}
	r.raise(alertbook.RolloutStalled, stuck, fmt.Sprintf("%s: the rollout of revision %s has stalled on %s", r.ref, r.target.Revision, listNodes(stuck)),
		fmt.Sprintf("No node has progressed for %s. %s", r.spec.Rollout.ProgressDeadline, advice))
}

// reportUnavailable pages for pods that fail outside a rollout. During one, the
// stall alert covers them.
func (r *round) reportUnavailable() {
	ro, sick := &r.memory.Rollout, r.where(ailing)
	if r.unreported || len(sick) <= r.census.budget {
		ro.Unavailable = false
		return
	}
	deadline := r.spec.Rollout.ProgressDeadline
	lasting := slices.DeleteFunc(slices.Clone(sick), func(s *spot) bool { return s.serving || !r.lasted(s.unavailableSince, deadline) })
	ro.Unavailable = ro.Unavailable || len(lasting) > r.census.budget && ro.ProgressAt.IsZero() && r.watchedFor(deadline)
	if ro.Unavailable {
		r.raise(alertbook.PodsUnavailable, sick, fmt.Sprintf("%s: %s unavailable on live nodes: %s", r.ref, words.Count(len(sick), "pod"), listNodes(sick)),
			fmt.Sprintf("More than max_unavailable (%d) have been so for %s. %s: %s. To see its output, run on that node: dsfarm logs %s",
				r.census.budget, deadline, sick[0].node.Name, sick[0].detail, r.pod))
	}
}

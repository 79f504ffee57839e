package rollout

import (
	"slices"

	"github.com/dsfarm/dsfarm/internal/store/setstate"
)

// maxRevalued bounds that list. Values that so many pods have taken are well tried.
const maxRevalued = 200

// OnTrial reports whether a pod has something that the open rollout gave out, and
// that has yet to prove itself: a new manifest, or new values.
func OnTrial(ro setstate.Rollout, pod Pod) bool {
	// Once the list is full, any pod that the rollout has written may have been left off it.
	revalued := has(ro.Revalued, pod.Node) || len(ro.Revalued) >= maxRevalued && pod.IntentIndex > ro.After
	return ro.Open() && (!pod.Good && slices.Contains(ro.Given, pod.Revision) || revalued)
}

// valuesCanary returns how many pods take changed labels or secrets first, or zero if
// the rest need not wait. That canary needs no promotion.
func valuesCanary(ro setstate.Rollout, t Tally) int {
	if ro.ValuesProven {
		return 0
	}
	return min(t.wholeCanary, maxRevalued)
}

// valuesTried reports whether that canary is available, and the rest still wait for it.
func valuesTried(ro setstate.Rollout, t Tally) bool {
	size := valuesCanary(ro, t)
	return size > 0 && len(ro.Revalued) >= size && len(t.Charged) == 0
}

package rollout

import (
	"slices"

	"github.com/dsfarm/dsfarm/internal/store/setstate"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// maxExcused bounds the list in a set's state. Pods past it stay charged.
const maxExcused = 1000

// Charged reports whether a pod has been unavailable since the open rollout reached it.
func Charged(p Policy, ro setstate.Rollout, pod Pod) bool {
	reached := ro.After != 0 && (pod.IntentIndex > ro.After || pod.IntentIndex == 0 && pod.Class == Down)
	if !reached || p.Unreported || pod.Class == Available || pod.Wave == Cordoned || excused(ro, pod) || pod.Fate == Unselected {
		return false
	}
	return ro.Good == "" || pod.Revision != ro.Good || p.Target == ro.Good
}

func excused(ro setstate.Rollout, pod Pod) bool {
	_, found := slices.BinarySearch(ro.Excused, pod.Node)
	return found
}

// awaitsFix reports whether the rollout has broken a pod, so that a newer
// revision can only help.
func awaitsFix(p Policy, ro setstate.Rollout, pod Pod) bool {
	return !pod.Class.Serving() && (Charged(p, ro, pod) || excused(ro, pod))
}

// Release ends the excuses that have run their course.
func Release(ro setstate.Rollout, pods []Pod) setstate.Rollout {
	var left []types.NodeName
	for _, pod := range pods {
		// A pod that serves again before the rollback reaches it is not broken.
		if excused(ro, pod) && pod.Fate == Stays && pod.Class != Available && (pod.Class != Warming || pod.Current) {
			left = append(left, pod.Node)
		}
	}
	ro.Excused = left
	return ro
}

// GoBack makes the rollout a rollback: it has no canary, and the pods that are
// broken already do not hold it up. One that is only inside min_ready is not
// broken: after a failover, all are.
func GoBack(ro setstate.Rollout, pods []Pod) setstate.Rollout {
	ro.Promoted, ro.Excused = true, nil
	for _, pod := range pods {
		if pod.Fate == Stays && !pod.Class.Serving() && (pod.Class != Down || pod.IntentIndex > ro.After && ro.After != 0) && len(ro.Excused) < maxExcused {
			ro.Excused = append(ro.Excused, pod.Node)
		}
	}
	return ro
}

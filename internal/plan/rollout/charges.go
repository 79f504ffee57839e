package rollout

import (
	"slices"
	"time"

	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/internal/store/setstate"
	"github.com/dsfarm/dsfarm/pkg/types"
)

const (
	// chargeRoom bounds the bytes that charges take in a set's state, which must
	// fit in one transaction beside a manifest. That is about 4,000 pods.
	chargeRoom = 100 << 10
	// maxExcused bounds that list. Pods past it stay charged.
	maxExcused = 1000
)

// chargeSize allows for the quotes and indentation around a name.
func chargeSize(node types.NodeName) int { return len(node) + 10 }

func roomLeft(ro setstate.Rollout) int {
	room := chargeRoom
	for _, list := range [][]types.NodeName{ro.Charged, ro.ChargedCordoned} {
		for _, node := range list {
			room -= chargeSize(node)
		}
	}
	return room
}

func has(sorted []types.NodeName, node types.NodeName) bool {
	_, found := slices.BinarySearch(sorted, node)
	return found
}

// Recorded reports whether a node has a charge, whether or not it counts just now.
func Recorded(ro setstate.Rollout, node types.NodeName) bool {
	return has(ro.Charged, node) || has(ro.ChargedCordoned, node)
}

// Charged reports whether a pod's charge counts against the budget. That of an
// unselected node does not, but is kept in case the labels are put back.
func Charged(ro setstate.Rollout, pod Pod) bool {
	return Recorded(ro, pod.Node) && !has(ro.Excused, pod.Node) && pod.Fate != Unselected
}

// awaitsFix reports whether the rollout has broken a pod, so that a newer
// revision can only help.
func awaitsFix(ro setstate.Rollout, pod Pod) bool {
	return !pod.Class.Serving() && (Charged(ro, pod) || has(ro.Excused, pod.Node))
}

// Record notes grants that are being used. The result must be committed in the
// same transaction as their writes.
func Record(ro setstate.Rollout, grants []Grant, now time.Time) setstate.Rollout {
	charged, cordoned, given := slices.Clone(ro.Charged), slices.Clone(ro.ChargedCordoned), slices.Clone(ro.Given)
	revalued := slices.Clone(ro.Revalued)
	for _, g := range grants {
		if g.charges && g.cordoned {
			cordoned = append(cordoned, g.node)
		} else if g.charges {
			charged = append(charged, g.node)
		}
		if g.spends && ro.Open() {
			given = append(given, g.want.Manifest.Base())
		}
		if g.spends && g.change == Update && g.want.Revalues && !g.cordoned && len(revalued) < maxRevalued {
			revalued = append(revalued, g.node)
		}
		if g.spends && g.change == Update {
			ro.Progress(now)
		}
	}
	ro.Charged, ro.ChargedCordoned, ro.Given, ro.Revalued = sortedSet(charged), sortedSet(cordoned), sortedSet(given), sortedSet(revalued)
	return ro
}

func sortedSet[S ~string](list []S) []S {
	slices.Sort(list)
	return slices.Compact(list)
}

// Release is the one place where charges and excuses end. pods must have every pod
// that is not available, in name order.
//
// A charge ends when the pod is available or is no longer the set's, when its node
// is cordoned, or when a rollback has reached it while it was excused.
func Release(ro setstate.Rollout, pods []Pod) setstate.Rollout {
	var charged, cordoned, excused []types.NodeName
	for _, pod := range pods {
		// A pod that serves again before the rollback reaches it is not broken.
		excuse := has(ro.Excused, pod.Node) && pod.Fate == Stays && pod.Class != Available && (pod.Class != Warming || pod.Current)
		if excuse {
			excused = append(excused, pod.Node)
		}
		switch {
		case !Recorded(ro, pod.Node) || pod.Class == Available || excuse && pod.Current:
		case !pod.Cordoned:
			charged = append(charged, pod.Node)
		case has(ro.ChargedCordoned, pod.Node):
			cordoned = append(cordoned, pod.Node)
		}
	}
	ro.Charged, ro.ChargedCordoned, ro.Excused = charged, cordoned, excused
	return ro
}

// Relapse charges again the pods that have run a revision of the open rollout, and
// have failed since. Otherwise one that kills its host just after min_ready would
// be let through the whole fleet. In a bake, one that has restarted has failed too, and
// the bake begins again once they are available.
func Relapse(p Policy, ro setstate.Rollout, pods []Pod, now time.Time) setstate.Rollout {
	if !ro.Open() {
		return ro
	}
	baking := now.Before(p.BakeEnds(ro))
	// Between two tries too, or the next would begin with a pod that has yet to settle.
	strict := baking || p.Waves.Bake > 0 && ro.BakeBegan.IsZero() && len(ro.BakeFailedOn) > 0
	relapsed := func(pod Pod) bool {
		unavailable := !pod.Class.Serving() || strict && pod.Class == Warming && pod.Failed
		return unavailable && pod.Installed && OnTrial(ro, pod) && pod.DownFor <= now.Sub(ro.Opened)
	}
	next := charge(ro, pods, relapsed)
	if !baking || len(next.Charged) == len(ro.Charged) {
		return next
	}
	next.BakeBegan = time.Time{}
	if at := slices.IndexFunc(pods, func(pod Pod) bool { return pod.Failed && has(next.Charged, pod.Node) && !has(ro.Charged, pod.Node) }); at >= 0 {
		next.BakeFailedOn = append(slices.Clip(next.BakeFailedOn), pods[at].Node)
	}
	return next
}

// Upgrade records the charges of a rollout that a farm of format 1 left open.
// Such a farm stored only an index, above which an intent had been reached.
func Upgrade(ro setstate.Rollout, pods []Pod, now time.Time) setstate.Rollout {
	if !ro.Open() || !ro.Opened.IsZero() {
		return ro
	}
	reached := func(pod Pod) bool {
		// A new pod that was given the last good revision has not been.
		return (pod.IntentIndex > ro.After || pod.IntentIndex == 0 && pod.Class == Down) && (pod.Current || ro.Good == "" || pod.Revision != ro.Good)
	}
	ro.Opened, ro.Given = setstate.Stamp(now), nil
	for _, pod := range pods {
		if reached(pod) && pod.Revision != "" && !slices.Contains(ro.Given, pod.Revision) {
			ro.Given = append(ro.Given, pod.Revision)
		}
	}
	return charge(ro, pods, func(pod Pod) bool { return !pod.Class.Serving() && reached(pod) })
}

// Inherit takes over pods of which no state says anything. If they are in the
// middle of a rollout, it charges the silent nodes that the rollout may have
// silenced: those that have the target, or a revision that no pod is serving.
func Inherit(ro setstate.Rollout, pods []Pod) setstate.Rollout {
	serving, underWay := map[types.Revision]bool{}, false
	for _, pod := range pods {
		serving[pod.Revision] = serving[pod.Revision] || pod.Class.Serving()
		underWay = underWay || !pod.Current && pod.Class != Down
	}
	return charge(ro, pods, func(pod Pod) bool { return underWay && pod.Class == Down && (pod.Current || !serving[pod.Revision]) })
}

// charge records a charge for the pods that pass a test.
func charge(ro setstate.Rollout, pods []Pod, test func(Pod) bool) setstate.Rollout {
	var added []types.NodeName
	room := roomLeft(ro)
	for _, pod := range pods {
		if !pod.Suspended && !pod.Cordoned && !Recorded(ro, pod.Node) && !has(ro.Excused, pod.Node) && chargeSize(pod.Node) <= room && test(pod) {
			added, room = append(added, pod.Node), room-chargeSize(pod.Node)
		}
	}
	if added != nil {
		ro.Charged = sortedSet(append(added, ro.Charged...))
	}
	return ro
}

// GoBack makes the rollout a rollback: it has no canary and no bake, and the pods that are
// broken already do not hold it up. One that is only inside min_ready is not
// broken: after a failover, all are. Nor is one that an earlier rollback is just
// starting. One that new values broke is not excused, since those would then reach more pods.
func GoBack(ro setstate.Rollout, pods []Pod) setstate.Rollout {
	var excused []types.NodeName
	for _, pod := range pods {
		byValues := pod.Good && has(ro.Revalued, pod.Node)
		onItsWay := pod.Class == Starting && pod.Current && Charged(ro, pod)
		if pod.Fate == Stays && !pod.Class.Serving() && !byValues && !onItsWay && (pod.Class != Down || Recorded(ro, pod.Node)) && len(excused) < maxExcused {
			excused = append(excused, pod.Node)
		}
	}
	ro.Promoted, ro.Back, ro.Excused, ro.Baked = true, true, excused, nil
	return nextStage(ro)
}

// open begins a rollout. No intent of the set has an index above highWater.
func open(ro setstate.Rollout, highWater kv.Index, now time.Time) setstate.Rollout {
	if !ro.Open() {
		ro.After, ro.Opened = highWater, setstate.Stamp(now)
	}
	return ro
}

func closed(ro setstate.Rollout) setstate.Rollout {
	ro.After, ro.Opened, ro.Given, ro.Excused = 0, time.Time{}, nil, nil
	ro.Revalued, ro.ValuesProven, ro.Back, ro.Baked = nil, false, false, nil
	return nextStage(ro)
}

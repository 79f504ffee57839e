package rollout

import (
	"slices"

	"github.com/dsfarm/dsfarm/internal/store/setstate"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// Quiet counts the pods that a plan has no need to look at.
type Quiet struct {
	// Running are current and available, and Behind available but not current.
	Running, Behind int
	// Silent are current, in a set that is unreported.
	Silent int
	// Spared counts those of all three for which the target changes nothing.
	Spared int
	// Candidates counts the uncordoned ones that may be the canary, and are not spared.
	Candidates int
	// Tried counts those of Running that the target has changed, and that may be the canary.
	Tried int
	// Waves counts the uncordoned ones, in no order.
	Waves []WaveCount
}

// Total returns their number.
func (q Quiet) Total() int { return q.Running + q.Behind + q.Silent }

// Tally counts a set's pods.
type Tally struct {
	// Budget is how many may be unavailable, and Canary how many go first.
	Budget, Canary int
	// Available is at any revision, Proven available as it should be, and Tried
	// available with what the target has brought.
	Available, Proven, Tried int
	// Charged are the nodes whose pod is unavailable since the rollout reached it.
	Charged []types.NodeName
	// Behind are the nodes that the rollout must still reach, but for the quiet ones.
	Behind []types.NodeName

	// Waves is in order.
	Waves []WaveCount
	// Candidates are the live pods that the target changes, and that may be the canary.
	Candidates int

	// behind is the number of those that the rollout must still reach.
	behind int
	// used is the part of the whole set's budget that is taken. usedCordoned is taken
	// too, but only from other cordoned nodes.
	used, usedCordoned int
	// wholeCanary is the canary's size if no node were spared.
	wholeCanary int
	// canaries have the target and are not written off.
	canaries int
	// starting have never been available.
	starting int
	// stuck are the charged pods that do not serve, and lost those of them whose node
	// went down before it had installed anything new.
	stuck, lost int
	// suspended are charged too, and are not among those.
	suspended int
	// failed is set if a stuck pod has the target and has timed out, and failedLost if
	// that pod is lost.
	failed, failedLost bool
	// warming is set if a pod at the target is inside its min_ready.
	warming bool
}

// Count tallies a set that should have up pods on the nodes that are up. vacant is the
// number of nodes that may be the canary and await a first pod.
func Count(p Policy, ro setstate.Rollout, up, vacant int, quiet Quiet, pods []Pod) Tally {
	t := Tally{
		Budget: max(1, p.MaxUnavailable.Of(up)), Candidates: quiet.Candidates + vacant, behind: quiet.Behind, Waves: slices.Clone(quiet.Waves),
		Available: quiet.Running + quiet.Behind, Proven: quiet.Running, Tried: quiet.Tried, canaries: quiet.Tried + quiet.Silent, starting: quiet.Silent,
	}
	places := make(map[Wave]int, len(t.Waves))
	for at, w := range t.Waves {
		places[w.Wave] = at
	}
	changing := up - quiet.Spared
	for _, pod := range pods {
		changing -= one(pod.Spared && pod.Class != Down && pod.Fate == Stays)
		charged, excused := Charged(ro, pod), has(ro.Excused, pod.Node)
		switch {
		// A replica that is to be scaled away keeps its charge until it is gone.
		case pod.Fate == Unselected || pod.Fate == Surplus && !charged:
		case pod.Cordoned && pod.Class == Available:
			t.addAvailable(pod)
		case pod.Cordoned:
			t.usedCordoned += one(charged || pod.Class != Down && !excused)
		default:
			at, known := places[pod.Wave]
			if !known {
				at, places[pod.Wave], t.Waves = len(t.Waves), len(t.Waves), append(t.Waves, WaveCount{Wave: pod.Wave})
			}
			t.add(&t.Waves[at], pod, charged, excused)
		}
	}
	slices.SortFunc(t.Waves, compareWaves)
	t.wholeCanary, t.Canary = t.canarySize(p, up), t.canarySize(p, max(0, changing))
	return t
}

// canarySize returns the canary of so many nodes. It is never more than canary_selector
// allows, unless that is none: the rollout must then wait.
func (t *Tally) canarySize(p Policy, nodes int) int {
	size := max(p.Canary, p.CanarySize().Of(nodes))
	if p.Waves.CanarySelector != nil {
		return min(size, max(1, t.Candidates))
	}
	return size
}

func (t *Tally) addAvailable(pod Pod) {
	t.Available++
	t.Proven += one(pod.Current)
	t.Tried += one(pod.Tries && pod.Candidate)
	t.canaries += one(pod.Tries && pod.Candidate)
}

// add counts the pod of an uncordoned node.
func (t *Tally) add(w *WaveCount, pod Pod, charged, excused bool) {
	live := pod.Class != Down
	w.Up += one(pod.Up)
	w.Updated += one(pod.Up && pod.Current)
	t.Candidates += one(pod.Candidate && !pod.Spared && (pod.Up || charged))
	if !pod.Current && pod.Fate == Stays && pod.Class != Absent && (live || excused && !pod.Suspended) {
		t.Behind, t.behind = append(t.Behind, pod.Node), t.behind+1
		w.Behind++
		w.Candidates += one(pod.Candidate)
	}
	switch {
	case pod.Class == Available:
		t.addAvailable(pod)
		w.Available++
	case charged || live && !excused:
		t.used++
		w.used++
		t.canaries += one(pod.Candidate && holdsCanarySlot(pod, charged))
		t.starting += one(pod.New && live)
		t.warming = t.warming || pod.Current && pod.Class == Warming
	}
	if !charged {
		return
	}
	t.Charged, w.Charged = append(t.Charged, pod.Node), w.Charged+1
	if pod.Suspended {
		t.suspended++
		return
	}
	t.stuck += one(!pod.Class.Serving())
	lost, failed := !live && !pod.Installed, pod.Current && !pod.Class.Serving() && pod.TimedOut
	t.lost += one(lost)
	t.failed, t.failedLost = t.failed || failed && !lost, t.failedLost || failed && lost
}

// blames reports whether a stall, or a pod that has timed out, speaks against the
// target. A lost node does not, if live nodes run the target well: it may have been
// dead before the rollout reached it.
func (t *Tally) blames(stalled bool) bool {
	excused := t.Tried > 0 || t.warming
	if stalled {
		return !excused || t.lost == 0 || t.stuck > t.lost
	}
	return t.failed || t.failedLost && !excused
}

// holdsCanarySlot includes a charged pod whose intent is gone, since the node may
// have the target all the same.
func holdsCanarySlot(pod Pod, charged bool) bool { return pod.Tries || charged && pod.Damaged }

func one(so bool) int {
	if so {
		return 1
	}
	return 0
}

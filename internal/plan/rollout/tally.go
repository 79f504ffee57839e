package rollout

import (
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
	// Tried counts those of Running that the target has changed.
	Tried int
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
	// Behind are the nodes that the rollout must still reach. Of a long backlog,
	// only the first are here.
	Behind []types.NodeName

	// used is the part of the budget that is taken, by wave. A wave's own pods
	// and those of the waves before it count against it.
	used [Cordoned + 1]int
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

// Count tallies a set that should have up pods on the nodes that are up.
func Count(p Policy, ro setstate.Rollout, up int, quiet Quiet, pods []Pod) Tally {
	t := Tally{
		Budget: max(1, p.MaxUnavailable.Of(up)), wholeCanary: max(p.Canary, p.CanarySize().Of(up)),
		Available: quiet.Running + quiet.Behind, Proven: quiet.Running, Tried: quiet.Tried, canaries: quiet.Tried + quiet.Silent, starting: quiet.Silent,
	}
	changing := up - quiet.Spared
	for _, pod := range pods {
		t.add(pod, Charged(ro, pod), has(ro.Excused, pod.Node))
		changing -= one(pod.Spared && pod.Class != Down && pod.Fate == Stays)
	}
	t.Canary = max(p.Canary, p.CanarySize().Of(max(0, changing)))
	return t
}

func (t *Tally) add(pod Pod, charged, excused bool) {
	// A replica that is to be scaled away keeps its charge until it is gone.
	if pod.Fate == Unselected || pod.Fate == Surplus && !charged {
		return
	}
	live := pod.Class != Down
	if !pod.Current && pod.Fate == Stays && pod.Class != Absent && pod.Wave == Main && (live || excused && !pod.Suspended) {
		t.Behind = append(t.Behind, pod.Node)
	}
	switch {
	case pod.Class == Available:
		t.Available++
		t.Proven += one(pod.Current)
		t.Tried += one(pod.Tries)
		t.canaries += one(pod.Tries)
	case pod.Wave == Cordoned:
		t.used[Cordoned] += one(charged || live && !excused)
	case charged || live && !excused:
		t.used[Main]++
		t.canaries += one(holdsCanarySlot(pod, charged))
		t.starting += one(pod.New && live)
		t.warming = t.warming || pod.Current && pod.Class == Warming
	}
	if charged && pod.Wave == Main && pod.Suspended {
		t.Charged, t.suspended = append(t.Charged, pod.Node), t.suspended+1
	} else if charged && pod.Wave == Main {
		t.Charged = append(t.Charged, pod.Node)
		t.stuck += one(!pod.Class.Serving())
		lost, failed := !live && !pod.Installed, pod.Current && !pod.Class.Serving() && pod.TimedOut
		t.lost += one(lost)
		t.failed, t.failedLost = t.failed || failed && !lost, t.failedLost || failed && lost
	}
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

func (t *Tally) usedThrough(wave Wave) (used int) {
	for _, n := range t.used[:wave+1] {
		used += n
	}
	return used
}

func one(so bool) int {
	if so {
		return 1
	}
	return 0
}

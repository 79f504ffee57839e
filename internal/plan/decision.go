package plan

import (
	"cmp"
	"slices"

	"github.com/dsfarm/dsfarm/internal/plan/fit"
	"github.com/dsfarm/dsfarm/internal/plan/rollout"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/setstate"
	"github.com/dsfarm/dsfarm/pkg/ds"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// decision is what the stages have decided about one node. It holds no words:
// those are for describe.
type decision struct {
	observation

	// move is from place. other is the set that it is due to, if any.
	move  ds.Move
	other *types.SetRef
	// spare is set for a node that a replication controller could use, and does not need.
	spare bool
	// misplaced is why a replica should move, and cause why a pod is to be lost.
	misplaced, cause cause

	// removal is from guard.
	removal removal
	cost    cost

	// gate and hold are what keeps the node from a manifest.
	gate *fit.Gate
	hold rollout.Hold

	// action is what the plan does now, if anything.
	action Action
	grant  rollout.Grant
}

// cause is why a pod should leave its node.
type cause uint8

const (
	noCause cause = iota
	unselected
	draining
	longDown
	neverHeard
	scaledDown
	surplus
)

// removal is how far a loss has come. It is zero for a pod that stays.
type removal uint8

const (
	// removalWaiting is in its grace, or waits for the view to be brought up to date.
	removalWaiting removal = iota + 1
	removalHeld
	removalAllowed
)

func (d *decision) leaving() bool { return d.move == ds.Lose || d.move == ds.HandOver }

// kept reports whether the pod is the set's, is to stay, and may be changed.
func (d *decision) kept() bool { return d.owned() && !d.leaving() && !d.unreadable }

// cordoned reports whether an operator has written the node off.
func (d *decision) cordoned() bool { return d.node.Tainted(keys.Cordoned) }

// idle reports whether the set's pod has no process, and nothing says that this is meant.
func (d *decision) idle() bool { return d.owned() && !d.down && d.health != nil && d.health.NoProcess }

// fit returns the node's gates for something that it might be given.
func (d *decision) fit(s *subject, w want) fit.Pod {
	return fit.Pod{Node: fit.Node{Node: d.node, Down: d.down, Suspended: d.suspended, Prefix: s.prefix}, Manifest: w.Manifest, Missing: w.missing}
}

// rolloutPod returns the pod as a rollout sees it.
func (d *decision) rolloutPod(s *subject) rollout.Pod {
	pod := rollout.Pod{
		Node: d.node.Name, Class: d.class, Wave: s.wave(d.node), Installed: d.installed(), Damaged: d.damaged, Empty: d.empty,
		New: d.new, TimedOut: d.timedOut, DownFor: d.downFor, IntentIndex: d.pod.IntentIndex,
		Cordoned: d.cordoned(), Candidate: s.candidate(d.node), Up: d.up(s), Failed: d.down || d.crashed || d.failing(),
	}
	if m := cmp.Or(d.meant, d.pod.Intent); m != nil {
		pod.Revision, pod.Current, pod.Good = m.Base(), m.Revision == d.want.Revision, s.isGood(m)
	}
	pod.Tries, pod.Spared, pod.Suspended = d.tries(s), !d.want.target, d.suspended != nil
	if !d.owned() {
		pod.Damaged = true
		if d.down {
			pod.Class = rollout.Down
		}
	}
	switch {
	case d.leaving() && d.selected:
		pod.Fate = rollout.Surplus
	case d.leaving():
		pod.Fate = rollout.Unselected
	case d.unreadable:
		pod.Fate = rollout.Untouchable
	}
	return pod
}

// decisions is a list of nodes. Unless something else is said, it is in name order.
type decisions []*decision

func (list decisions) where(test func(*decision) bool) (found decisions) {
	for _, d := range list {
		if test(d) {
			found = append(found, d)
		}
	}
	return found
}

func (list decisions) count(test func(*decision) bool) (n int) {
	for _, d := range list {
		n += one(test(d))
	}
	return n
}

// find returns nil if the node is not in the list.
func (list decisions) find(node types.NodeName) *decision {
	if at, ok := slices.BinarySearchFunc(list, node, func(d *decision, node types.NodeName) int { return cmp.Compare(d.node.Name, node) }); ok {
		return list[at]
	}
	return nil
}

// named returns some of the nodes, in the order given.
func (list decisions) named(nodes []types.NodeName) decisions {
	found := make(decisions, len(nodes))
	for i, node := range nodes {
		found[i] = list.find(node)
	}
	return found
}

// first returns the names of up to n nodes.
func (list decisions) first(n int) (names []types.NodeName) {
	for _, d := range list[:min(len(list), n)] {
		names = append(names, d.node.Name)
	}
	return names
}

// rolloutPods returns the set's pods as a rollout sees them. So that deleting an
// owner label frees no budget, they include those that it is about to adopt, and
// those with no owner that have a charge.
func (list decisions) rolloutPods(s *subject, ro setstate.Rollout) []rollout.Pod {
	pods := make([]rollout.Pod, 0, list.count((*decision).owned))
	for _, d := range list {
		adopting := d.move == ds.Gain && !d.spare && d.gate == nil && d.pod.Intent != nil
		charged := (s.controller == nil || d.pod.Intent != nil) && rollout.Recorded(ro, d.node.Name)
		if d.owned() || !d.taken() && (adopting || charged) {
			pods = append(pods, d.rolloutPod(s))
		}
	}
	return pods
}

func one(so bool) int {
	if so {
		return 1
	}
	return 0
}

package plan

import (
	"time"

	"github.com/dsfarm/dsfarm/internal/fleet"
	"github.com/dsfarm/dsfarm/internal/plan/fit"
	"github.com/dsfarm/dsfarm/internal/plan/rollout"
	"github.com/dsfarm/dsfarm/internal/spec"
	"github.com/dsfarm/dsfarm/internal/spec/blueprint"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/internal/store/nodeinfo"
	"github.com/dsfarm/dsfarm/pkg/ds"
	"github.com/dsfarm/dsfarm/pkg/types"
)

const (
	// retiredAfter is how long a node must be down for the deletion of its
	// labels to be a retirement, which the guard ignores.
	retiredAfter = 10 * time.Minute
	// leastGrace is the least that a pod waits, whatever removal_grace says, so
	// that a script's run of edits is judged as one change.
	leastGrace = 500 * time.Millisecond
	// reportGrace is how long an agent has to write its deleted reports again.
	reportGrace = time.Minute
)

// timers are what a planner keeps of a node between plans.
type timers struct {
	serving, unavailable, down timer
	// unwanted runs while the pod's owner, this set or another, does not select the node.
	unwanted timer

	// intent is the last sound one.
	intent      *blueprint.Manifest
	intentIndex kv.Index
	restarts    int32
	// ran is set once the node has reported that it installed intent.
	ran bool
	// wasAvailable tells a pod that fails from one that is still being installed.
	wasAvailable bool
	// mayBeGone is set from when the node could be deleted until its agent is seen alive.
	mayBeGone bool
	// restarted holds the times of the last few restarts, oldest first. It is nil until
	// there has been one, and is replaced whole.
	restarted *[loopRestarts]timer
}

// observation is the facts about one node, as they concern one set.
type observation struct {
	node   *fleet.Node
	pod    *fleet.Pod
	health *fleet.Health
	rivals []ds.Rival

	// presumed is set if the node counts as selected only because it has the pod.
	selected, presumed bool
	// unreadable is set if the node's labels, or the pod's, cannot be read.
	unreadable bool
	// down holds whether or not the set has a pod here. retired is set once a node
	// with no labels has been down for retiredAfter, and overdue once a replica's
	// has been for replace_after.
	down, retired, overdue bool
	downFor                time.Duration
	tenure                 ds.Tenure
	// unheard is set if the node has never reported, and ignored once it has had a
	// replica for replace_after. mayBeGone is from its timers.
	unheard, ignored, mayBeGone bool
	// rewound is set if the node's agent keeps a pod in spite of what the store says.
	rewound bool
	// suspended is nil unless an operator has the pod stopped here. down is then set too.
	suspended *fit.Gate

	// meant is the pod's intent, unless that is damaged: deleted or edited. It is
	// then the one to put back, if that is known. empty is set if the node runs none.
	meant          *blueprint.Manifest
	damaged, empty bool

	// want is what the node should run.
	want want

	class rollout.Class
	// new is set until the pod has been available. It has timedOut once it has been
	// unavailable for the set's timeout, and is late after progress_deadline.
	new, timedOut, late bool
	// unstable is set if it has restarted too often for a revision on trial, and
	// looping if it has for any.
	unstable, looping bool
	// crashed is set if it has passed its check only since its last restart, and not for min_ready.
	crashed bool
}

// observe returns the facts about a node, and its timers as they now are.
func observe(s *subject, node *fleet.Node, t timers, c *clock) (observation, timers) {
	pod := node.Pod(s.PodID)
	o := observation{node: node, pod: pod, health: node.Health(pod, c.now), down: node.Down(pod, c.now)}
	o.unreadable = node.LabelsErr != nil && s.mode != deleted || pod.Labels != nil && pod.Labels.Err != nil
	for _, rival := range s.rivals {
		if node.SelectedBy(rival.set.Spec) {
			o.rivals = append(o.rivals, rival.Rival)
		}
	}
	o.observeSelection(s)
	o.tenure, t.unwanted = observeTenure(s, &o, t.unwanted, c)
	returned := t.down != 0 && !o.down
	t.down = c.run(t.down, o.down)
	if since := node.DownSince; o.down && since != nil && !since.IsZero() {
		t.down = min(t.down, c.at(*since))
	}
	if o.down {
		o.downFor = c.age(t.down)
	}
	o.unheard, o.rewound = node.Unheard(pod), node.Keeps(pod)
	t.mayBeGone = !node.Alive && (t.mayBeGone || o.down || pod.OwnedBy(s.Ref))
	o.mayBeGone = t.mayBeGone
	o.observeSuspension(s, c)
	if !pod.OwnedBy(s.Ref) {
		o.want = s.want(&o)
		return o, timers{down: t.down, unwanted: t.unwanted, mayBeGone: t.mayBeGone}
	}
	// A node's keys are deleted at once, but the view hears of them tree by tree.
	o.retired = s.mode != deleted && !node.Exists() && (c.lasted(t.down, retiredAfter) || !node.Alive && s.Forgotten.Has(node.Name))
	o.overdue = s.controller != nil && o.suspended == nil && c.lasted(t.down, s.controller.ReplaceAfter)

	if returned {
		t.unavailable = 0 // the pod's time to become available starts again
	}
	o.meant, o.damaged = meant(s, pod, t)
	if o.rewound {
		o.meant, o.damaged = o.running(s), o.revision() != pod.Reality.Revision
	}
	if o.onlySignedAgain(t.intent) {
		t.intentIndex = pod.IntentIndex
	}
	if !o.damaged {
		t = t.withIntent(o.meant, pod.Reality)
	}
	o.want = s.want(&o)
	t = observePod(s, &o, t, c)
	o.ignored = s.controller != nil && o.unheard && c.lasted(t.unavailable, s.controller.ReplaceAfter)
	// A preparer goes by reality/. An agent runs on when its reports are deleted.
	o.empty = o.meant == nil && (node.Record == nil || c.lasted(t.unavailable, reportGrace))
	return o, t
}

// observeTenure works out whether the pod's owner still wants it. An owner that is
// disabled, invalid or frozen does.
func observeTenure(s *subject, o *observation, unwanted timer, c *clock) (ds.Tenure, timer) {
	ref, owned := o.pod.Owner()
	if !owned || o.unreadable || ref == s.Ref && o.selected {
		return ds.Wanted, 0
	}
	owner := s.Find(ref)
	if owner.Set != nil && (!owner.Active() || maySelect(owner.Set.Spec, o.node)) || owner.Freeze != nil && ref != s.Ref {
		return ds.Wanted, 0
	}
	unwanted = c.run(unwanted, true)
	var grace time.Duration
	if owner.Set != nil {
		grace = max(owner.Set.Spec.RemovalGrace, recordGrace(owner.Set.Spec, o.node))
	}
	if ref == s.Ref {
		grace = max(grace, leastGrace)
	}
	switch {
	case !c.lasted(unwanted, grace):
		return ds.InGrace, unwanted
	case owner.Set == nil:
		return ds.Orphaned, unwanted
	default:
		return ds.Unwanted, unwanted
	}
}

func (o *observation) owned() bool { return o.class != rollout.Absent }

// taken reports whether some set owns the pod.
func (o *observation) taken() bool {
	_, taken := o.pod.Owner()
	return taken
}

// occupied reports whether the node has the pod already, for some set or none.
func (o *observation) occupied() bool { return o.taken() || o.pod.Intent != nil || o.rewound }

// running returns the manifest in the pod's reality, as the set has it if it does.
func (o *observation) running(s *subject) *blueprint.Manifest {
	return s.asKnown(o.pod.Reality)
}

// awaitsRecovery reports whether a kept pod runs other than the set would have it,
// and nobody has said that the store is right. A node that was deleted on purpose
// has only missed some changes.
func (o *observation) awaitsRecovery(s *subject) bool {
	return o.rewound && o.pod.Reality.Revision != o.want.Revision && !s.Recovering && !s.Forgotten.Has(o.node.Name)
}

// up reports whether the node counts toward a percentage.
func (o *observation) up(s *subject) bool { return !o.down && (!o.unheard || s.unreported) }

// revision returns the revision of the pod's intent, if it has a readable one.
func (o *observation) revision() types.Revision {
	if o.pod.Intent == nil {
		return ""
	}
	return o.pod.Intent.Revision
}

// current reports whether the pod's intent is what the node should run.
func (o *observation) current() bool { return o.revision() == o.want.Revision }

// installed reports whether reality has the intent's revision, and any health
// report is about that revision.
func (o *observation) installed() bool {
	revision := o.revision()
	return revision != "" && o.pod.Reality != nil && o.pod.Reality.Revision == revision &&
		(o.health == nil || o.health.Revision == "" || o.health.Revision == revision)
}

// failing reports whether the node says that the pod's intent is not healthy.
func (o *observation) failing() bool {
	h := o.health
	if o.unstable {
		return true
	}
	if h == nil || h.Status == nodeinfo.Passing || h.Status == nodeinfo.Unknown {
		return false
	}
	return o.installed() || h.Revision != "" && h.Revision == o.revision()
}

// misplacement says why a replica should not be where it is.
func (o *observation) misplacement(s *subject) cause {
	switch {
	case s.controller == nil || !o.owned() || o.unreadable:
		return noCause
	case o.tenure == ds.Unwanted:
		return unselected
	case o.node.Tainted(keys.Draining) && !spec.Tolerates(s.spec.Tolerations, keys.Draining):
		return draining
	case o.overdue:
		return longDown
	case o.ignored && s.heard:
		return neverHeard
	default:
		return noCause
	}
}

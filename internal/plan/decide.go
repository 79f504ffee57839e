package plan

import (
	"fmt"
	"maps"

	"github.com/dsfarm/dsfarm/internal/base/words"
	"github.com/dsfarm/dsfarm/internal/plan/guard"
	"github.com/dsfarm/dsfarm/internal/plan/rollout"
	"github.com/dsfarm/dsfarm/internal/store/events"
	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/internal/store/setstate"
)

// outcome is all that has been decided for a set.
type outcome struct {
	sight
	quiet rollout.Quiet
	// acting are the nodes that have an action, in the order of their steps.
	acting decisions

	// state is to be stored with stateOps, which makes events true.
	state    setstate.State
	stateOps []kv.Op
	events   []events.Event

	approvalUsed bool
	// undecided is set while a deleted set waits for the view to catch up.
	undecided bool

	phase    rollout.Phase
	tally    rollout.Tally
	front    rollout.Front
	gains    decisions
	unplaced int
	shortage shortage
}

// decide runs the stages in order. It returns nil if it needs all of the set's
// nodes and has not been given them.
func decide(seen sight, t *tracker, timers *setTimers, c *clock) *outcome {
	s := seen.set
	o := &outcome{sight: seen, quiet: t.quiet.counts(), state: s.stored.State.Clone()}
	if s.resetting {
		o.state = setstate.State{Reset: setstate.Stamp(c.now)}
		o.useApproval()
		o.note(c, "reset", "an operator had the set start afresh: "+s.lost)
	}
	o.state.Reported = o.state.Reported || t.reported
	s.heard = t.agents > 0 || o.state.Reported
	s.unreported = s.spec.Rollout.Canary == 0 && !s.heard
	for _, d := range o.nodes {
		d.misplaced = d.misplacement(s)
		s.rewound = s.rewound || (d.owned() || d.selected && !d.taken()) && d.awaitsRecovery(s)
	}
	if !o.all && (!s.unreported && o.quiet.Silent > 0 || unbalanced(s, o.nodes)) {
		return nil
	}
	if s.mode != deleted && o.state.Guard.Deleted {
		o.state.Guard = setstate.Guard{Removed: o.state.Guard.Removed}
	}
	timers.missing = c.run(timers.missing, s.mode == deleted)

	switch ro := &o.state.Rollout; s.mode {
	case frozen:
		o.state = s.stored.State
	case active:
		if !o.serve(t, c) {
			return nil
		}
		o.shortage, timers.short = judgeShortage(o, timers.short, c)
		timers.dry = c.run(timers.dry, dry(o))
		ro.Unavailable, ro.Looping = unavailable(o, timers.dry, c), looping(o)
	case deleted:
		o.undecided = !c.synced(timers.missing)
		if !o.undecided {
			o.clear(t, c)
		}
	case disabled:
		ro.Rest()
		ro.Unavailable, ro.Looping = false, false
	case invalid:
		if !ro.Stalled {
			ro.Rest()
		}
	}
	o.expireApproval(timers, c)
	return o
}

// serve decides for a set that is valid and enabled. It reports false if it needs
// all of the set's nodes.
func (o *outcome) serve(t *tracker, c *clock) bool {
	s, highWater := o.set, max(t.highWater, o.set.Set.Entry.ModifyIndex)
	o.recharge(c)
	o.noteRevision(highWater, c)
	if s.controller != nil {
		o.state.Scale = rescale(s, o.state.Scale, o.nodes)
	}
	placed := place(s, o.state, o.nodes)
	o.unplaced = placed.unplaced
	o.remove(placed.losses, t, c)

	o.gains = placed.gains
	o.advance(highWater, c)
	// A rollback changes what every node should run, and a stall with no stuck
	// pod is about the whole backlog.
	if !o.all && (o.phase == rollout.RollingBack || o.phase == rollout.Stalled && o.state.Rollout.Stuck == 0) {
		return false
	}
	if o.phase == rollout.RollingBack {
		s.aim(s.good)
		for _, d := range o.nodes {
			d.want = s.want(&d.observation)
		}
		pods := o.pods()
		o.state.Rollout = rollout.GoBack(o.state.Rollout, pods)
		o.count(pods)
	}

	// The backlog holds only the nodes whose turn it was.
	ro := o.state.Rollout
	if o.front = rollout.FrontOf(s.policy(ro), ro, o.tally); !o.all && o.front != t.front && o.quiet.Behind > 0 {
		return false
	}
	a := admission{set: s, state: o.state, door: rollout.NewDoor(s.policy(ro), ro, o.tally, highWater, c.now), acting: o.acting}
	a.repair(o.nodes)
	a.update(o.nodes)
	a.acquire(placed.gains)
	for _, d := range o.nodes {
		if s.controller != nil && s.Freeze == nil && d.kept() && d.action == "" && !maps.Equal(d.pod.Labels.Set, ownedLabels(s, o.state.Scale, d.pod)) {
			a.act(d, Relabel)
		}
	}
	a.signAgain(o.nodes)
	o.acting = a.acting
	o.state.Rollout, o.tally = a.door.Result()
	o.endRestart(c)
	return true
}

func (o *outcome) pods() []rollout.Pod { return o.nodes.rolloutPods(o.set, o.state.Rollout) }

// recharge adds the charges that no grant has recorded.
func (o *outcome) recharge(c *clock) {
	was := o.state.Rollout
	if !was.Open() {
		return
	}
	pods := o.pods()
	o.state.Rollout = rollout.Relapse(o.set.policy(was), rollout.Upgrade(was, pods, c.now), pods, c.now)
	if failed := o.state.Rollout.BakeFailedOn; len(failed) > len(was.BakeFailedOn) {
		o.note(c, "bake_failed", fmt.Sprintf("the pod on %s did not stay available through the bake", failed[len(failed)-1]))
	}
}

// noteRevision adds a new manifest to the history, and starts its rollout.
func (o *outcome) noteRevision(highWater kv.Index, c *clock) {
	s, ro := o.set, &o.state.Rollout
	if !s.rolledBack() {
		ro.Failed, ro.FailedBecause = "", ""
	}
	revision := s.own.Revision
	if o.state.Current() == revision {
		return
	}
	if len(o.state.History) == 0 {
		*ro = rollout.Inherit(*ro, o.pods())
	}
	passed := s.stored.State.PassedBefore(revision)
	wasGood := o.state.Remember(setstate.Past{Revision: revision, Since: setstate.Stamp(c.now), Index: s.Set.Entry.ModifyIndex}, highWater)
	o.note(c, "new_revision", "the manifest is now revision "+string(revision))
	*ro = ro.NextRevision()
	ro.Passed = passed
	if wasGood {
		*ro = rollout.GoBack(*ro, o.pods())
	}
}

func (o *outcome) remove(losses decisions, t *tracker, c *clock) {
	var ruling guard.Ruling
	due := t.due(losses, c)
	if o.set.standsStill() {
		clear(due)
	}
	podsUp := o.set.Pods - o.nodes.count(func(d *decision) bool { return d.owned() && d.down })
	o.state.Guard, ruling = remove(o.set, o.state, losses, due, podsUp, c.now)
	o.acting = losses.where(func(d *decision) bool { return d.removal == removalAllowed })
	if ruling.Approved > 0 {
		o.useApproval()
		o.note(c, "approved", fmt.Sprintf("an operator approved %s", words.Count(ruling.Approved, "held removal")))
	}
}

func (o *outcome) advance(highWater kv.Index, c *clock) {
	pods, ro := o.pods(), &o.state.Rollout
	*ro = rollout.Release(*ro, pods)
	o.count(pods)
	facts := rollout.Facts{
		Policy: o.set.policy(*ro), Tally: o.tally, Vacant: len(o.gains), Promotion: o.set.approval.promotion(o.state), HighWater: highWater,
		Expected: o.nodes.count(func(d *decision) bool {
			return !d.owned() && d.awaitsRequired() && (o.set.controller == nil || o.unplaced > 0)
		}),
	}
	next, progress := rollout.Advance(*ro, facts, c)
	if next.Good != ro.Good {
		o.state.History[len(o.state.History)-1].Good = true
	}
	*ro, o.phase, o.events = next, progress.Phase, append(o.events, progress.Events...)
	if progress.PromotionUsed {
		o.useApproval()
	}
}

func (o *outcome) count(pods []rollout.Pod) {
	s := o.set
	vacant := o.gains.count(func(d *decision) bool { return !d.occupied() && d.up(s) && !d.cordoned() && s.candidate(d.node) })
	o.tally = rollout.Count(s.policy(o.state.Rollout), o.state.Rollout, o.desiredUp(), vacant, o.quiet, pods)
}

// desired returns the number of pods that the set should have.
func (o *outcome) desired() int {
	if o.set.controller != nil {
		return o.set.controller.Replicas
	}
	return o.quiet.Total() + o.nodes.count(func(d *decision) bool { return d.selected })
}

// desiredUp leaves out the nodes that are not up. It is what percentages are of.
func (o *outcome) desiredUp() int {
	s := o.set
	return max(0, o.desired()-o.nodes.count(func(d *decision) bool {
		counted := d.selected
		if s.controller != nil {
			counted = d.owned()
		}
		return counted && !d.up(s)
	}))
}

// clear decides for a set whose spec is gone.
func (o *outcome) clear(t *tracker, c *clock) {
	if s := o.set; !o.state.Guard.Deleted {
		o.state.Guard, o.stateOps = guard.JudgeDeletion(o.state.Guard, &s.Excerpt, s.prefix, c.now)
		if s.Vanishing == nil {
			o.note(c, "deleted", "the spec is missing")
		} else {
			o.note(c, "deleted", "the spec was deleted")
		}
	}
	o.remove(place(o.set, o.state, o.nodes).losses, t, c)
}

func (o *outcome) useApproval() {
	o.stateOps, o.approvalUsed = append(o.stateOps, o.set.approval.use()...), true
}

func (o *outcome) expireApproval(timers *setTimers, c *clock) {
	if timers.approvalIndex != o.set.approval.ModifyIndex {
		timers.approvalIndex, timers.approval = o.set.approval.ModifyIndex, 0
	}
	timers.approval = c.run(timers.approval, o.set.approval.Exists())
	if !o.approvalUsed && c.lasted(timers.approval, approvalLifetime) {
		o.useApproval()
		o.note(c, "approval_expired", "an approval was deleted: it found nothing to approve in 10 minutes")
	}
}

func (o *outcome) note(c *clock, kind, message string) {
	o.events = append(o.events, events.Event{Time: c.now, Type: kind, Message: message})
}

package plan

import (
	"fmt"
	"maps"
	"slices"

	"github.com/dsfarm/dsfarm/internal/base/words"
	"github.com/dsfarm/dsfarm/internal/fleet"
	"github.com/dsfarm/dsfarm/internal/plan/rollout"
	"github.com/dsfarm/dsfarm/internal/store/alertbook"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/status"
	"github.com/dsfarm/dsfarm/pkg/alerting"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// describe puts an outcome into words: a status, the causes for alerts, and the
// sets whose alerts must be left as they are.
func describe(o *outcome, overlap func(a, b *fleet.Set) (Overlap, bool)) (status.Status, []alertbook.Condition, []types.SetRef) {
	s, ro := o.set, o.state.Rollout
	byReason := map[status.Reason]decisions{}
	for _, d := range o.nodes {
		reason := reasonOf(o, d)
		byReason[reason] = append(byReason[reason], d)
	}
	st := counts(o, byReason)
	st.ObservedIndex, st.Revision, st.PodID = s.entry().ModifyIndex, s.target.Revision, s.PodID
	st.LastGood, st.RolledBackFrom, st.MaxUnavailable, st.Charged = ro.Good, ro.Failed, o.budget(), len(o.tally.Charged)
	st.Canary, st.Timers = s.mode == active && s.policy(ro).InCanary(ro), reportTimers(s, o.nodes)

	r := report{set: s, problems: []status.Problem{}}
	var unsure []types.SetRef
	if s.approval.senseless() && !o.approvalUsed {
		r.problem(status.InvalidApproval, nil, fmt.Sprintf(
			"%s is neither a number above 0 nor the word %s, so it approves nothing. Write it again.", s.prefix.Arg(s.approval.Key), Promote))
	}
	reportOrders(&r)
	if s.mode == invalid {
		reportInvalid(&r)
		unsure = []types.SetRef{s.Ref}
	}
	if s.mode == frozen {
		reportLost(&r)
		unsure = []types.SetRef{s.Ref}
	}
	held := reportHold(&r, o, byReason[status.RemovalHeld])
	reportOrder(&r, byReason[status.Required], o)
	contended := s.mode == active && reportRivals(&r, o, overlap)
	if s.mode == active {
		// Whether a set with a broken spec still contends is unknown.
		unsure = s.Unknown
		st.Waves, st.Bake = describeWaves(o), describeBake(o)
		reportRollout(&r, o)
		reportWaves(&r, o)
		reportFailures(&r, o)
		reportReplicas(&r, o)
	}
	for _, reason := range slices.Sorted(maps.Keys(byReason)) {
		if nodes := byReason[reason]; reason.IsGate() || reason == status.InvalidLabels || reason == status.Unhealthy || reason == status.Rewound {
			r.problem(reason, nodes, firstDetail(o, nodes))
		}
	}
	reportPresumed(&r, o)
	if idle := o.nodes.where((*decision).idle); len(idle) > 0 {
		r.problem(status.NoProcess, idle, fmt.Sprintf("The pod has no process on %s, because its artifact has no entry point. "+
			"Add bin/launch to the artifact, or set data_only: true on the launchable if that is meant.", idle))
	}
	if s.mode == active && s.controller == nil && st.Desired == 0 && st.Scheduled == 0 {
		r.problem(status.NoNodes, nil, fmt.Sprintf("The set selects %s, and no node matches. To see the nodes, run: consul kv get -recurse %s",
			Selection(s.spec), s.prefix.Arg(string(keys.NodeLabels))))
	}
	for _, warning := range s.spec.Warnings {
		r.problem(status.SpecWarning, nil, warning)
	}
	st.State, st.Problems = stateOf(o, held, contended), r.problems
	return st, r.conditions, unsure
}

// counts adds up pods and reasons, over the quiet nodes and the others together.
func counts(o *outcome, byReason map[status.Reason]decisions) status.Status {
	q := o.quiet
	st := status.Status{Desired: o.desired(), Scheduled: q.Total(), Updated: q.Running + q.Silent, Available: q.Running + q.Behind}
	st.Reasons = map[status.Reason]int{
		status.Running: q.Running, status.Starting: q.Silent, status.Waiting: q.Behind,
		status.NotSelected: max(0, o.set.NodeCount-q.Total()-o.nodes.count(func(d *decision) bool { return d.node.Exists() })),
	}
	for reason, nodes := range byReason {
		st.Reasons[reason] += len(nodes)
	}
	maps.DeleteFunc(st.Reasons, func(_ status.Reason, n int) bool { return n == 0 })
	for _, d := range o.nodes {
		scheduled := d.owned() && d.pod.Intent != nil
		st.Scheduled += one(scheduled)
		st.Updated += one(scheduled && d.current())
		st.Available += one(d.class == rollout.Available)
	}
	return st
}

func stateOf(o *outcome, held, contended bool) status.State {
	switch s := o.set; {
	case s.mode == frozen || s.rewound && s.mode == active || s.Freeze != nil && s.mode != invalid:
		return status.Frozen
	case s.mode == invalid:
		return status.Invalid
	case s.mode == disabled:
		return status.Disabled
	case held:
		return status.Held
	case contended:
		return status.InContest
	case s.mode == deleted:
		return status.Progressing
	case o.phase == rollout.Stalled:
		return status.Stalled
	case o.state.Rollout.Failed != "":
		return status.RolledBack
	case o.phase == rollout.Paused || o.phase == rollout.AwaitingPromotion:
		return status.Paused
	case s.unreported:
		return status.Unreported
	case degraded(o):
		return status.Degraded
	case o.unplaced > 0 || o.quiet.Behind > 0 || o.phase == rollout.Baking || slices.ContainsFunc(o.nodes, func(d *decision) bool { return unsettled(o, d) }):
		return status.Progressing
	default:
		return status.Converged
	}
}

// unsettled reports whether a node keeps the set from being converged.
func unsettled(o *outcome, d *decision) bool {
	awaited := !d.cordoned()
	switch reason := reasonOf(o, d); reason {
	case status.Starting, status.Removing, status.Rewound:
		return true
	case status.Required:
		return !d.down
	case status.Waiting, status.Unhealthy:
		return d.action != "" || awaited
	default:
		// A gate on a live pod holds back its update.
		return reason.IsGate() && d.owned() && !d.down && awaited || d.awaitsRequired() && o.set.controller == nil
	}
}

func firstDetail(o *outcome, nodes decisions) string {
	return fmt.Sprintf("%s: %s", nodes[0].node.Name, detailOf(o, nodes[0]))
}

// String returns "a, b, c, d, e and 7 more".
func (list decisions) String() string { return words.List(list.first(words.Listed), len(list)) }

// report gathers a set's problems and alerts.
type report struct {
	set        *subject
	problems   []status.Problem
	conditions []alertbook.Condition
}

func (r *report) problem(reason status.Reason, nodes decisions, message string, remedies ...alerting.Remedy) {
	if len(r.problems) < status.MaxProblems {
		r.problems = append(r.problems, status.Problem{Reason: reason, Message: message, Nodes: nodes.first(status.MaxProblemNodes), Remedies: remedies})
	}
}

// raise reports a condition of this set alone, in the status and as an alert.
func (r *report) raise(name alertbook.Name, nodes decisions, summary, advice string, remedies []alerting.Remedy) {
	r.problem(status.Reason(name), nodes, advice, remedies...)
	c := alertbook.Condition{Name: name, Sets: []types.SetRef{r.set.Ref}, Summary: summary, Description: advice, Remedies: remedies}
	if len(nodes) > 0 {
		c.Details = map[string]string{"nodes": nodes.String()}
		c.Nodes = alertbook.AllOrNone(nodes.first(alertbook.MaxNodes + 1))
	}
	r.conditions = append(r.conditions, c)
}

// keep leaves an alert about some sets as it is, open or not.
func (r *report) keep(name alertbook.Name, sets ...types.SetRef) {
	key := alertbook.Condition{Name: name, Sets: sets}.Key()
	for _, stored := range r.set.Alerts {
		if stored.Entry.Key == key {
			r.problem(status.Reason(name), nil, stored.Description, stored.Remedies...)
			r.conditions = append(r.conditions, stored.Condition())
		}
	}
}

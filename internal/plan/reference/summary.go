package reference

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/dsfarm/dsfarm/internal/base/words"
	"github.com/dsfarm/dsfarm/internal/spec/document"
	"github.com/dsfarm/dsfarm/internal/store/alertbook"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/status"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// summarize gives every spot its reason, and fills in the status and alerts.
func (r *round) summarize() {
	st := &r.plan.Status
	st.ObservedIndex, st.Revision, st.PodID = r.plan.Spec.ModifyIndex, r.target.Revision, r.pod
	byReason := r.tally()

	if r.mode == invalid {
		r.reportInvalid()
	}
	held := byReason[status.RemovalHeld]
	if len(held) > 0 {
		r.raise(alertbook.RemovalsHeld, held, fmt.Sprintf("%s: the removal of %s is held", r.ref, words.Count(len(held), "pod")), r.heldAdvice(len(held)))
	}
	if len(held) == 0 && r.mode == active && r.memory.Guard.Hold != "" {
		r.keep(alertbook.RemovalsHeld)
	}
	contended := r.mode == active && r.reportRivals()
	if r.mode == active {
		r.reportRollout()
		if r.controller != nil {
			r.reportReplicas()
		}
	}
	r.reportNodes(byReason)
	ro := &r.memory.Rollout
	st.LastGood, st.RolledBackFrom, st.MaxUnavailable, st.Charged = ro.Good, ro.Failed, r.census.budget, len(r.census.charged)
	st.Canary = r.mode == active && r.inCanary()
	for _, warning := range r.spec.Warnings {
		r.problem(status.SpecWarning, nil, warning)
	}

	switch {
	case r.mode == invalid:
		st.State = status.Invalid
	case r.mode == disabled:
		st.State = status.Disabled
	case len(held) > 0 || r.mode == active && r.memory.Guard.Hold != "":
		st.State = status.Held
	case contended:
		st.State = status.InContest
	case r.mode == deleted:
		st.State = status.Progressing
	case ro.Stalled:
		st.State = status.Stalled
	case ro.Failed != "":
		st.State = status.RolledBack
	case r.spec.Rollout.Paused || r.awaitsPromotion:
		st.State = status.Paused
	case r.unreported:
		st.State = status.Unreported
	case r.unplaced > 0 || slices.ContainsFunc(r.spots, unsettled):
		st.State = status.Progressing
	default:
		st.State = status.Converged
	}
	if st.Problems == nil {
		st.Problems = []status.Problem{}
	}
}

// tally counts pods and reasons over the quiet rows and the spots together.
func (r *round) tally() map[status.Reason][]*spot {
	st := &r.plan.Status
	running, silent, behind := r.quiet[quietRunning], r.quiet[quietSilent], r.quiet[quietBehind]
	pods := running + silent + behind
	st.Desired, st.Scheduled, st.Updated, st.Available = pods, pods, running+silent, running+behind
	st.Reasons = map[status.Reason]int{}
	add := func(reason status.Reason, n int) {
		if n > 0 {
			st.Reasons[reason] += n
		}
	}
	add(status.Running, running)
	add(status.Starting, silent)
	add(status.Waiting, behind)

	others := r.state.NodeCount() - pods
	byReason := map[status.Reason][]*spot{}
	for _, s := range r.spots {
		if s.reason == "" {
			s.say(r.standing(s))
		}
		byReason[s.reason] = append(byReason[s.reason], s)
		scheduled := s.owned && s.pod.Intent != nil
		st.Desired += one(s.selected)
		st.Scheduled += one(scheduled)
		st.Updated += one(scheduled && s.revision() == r.target.Revision)
		st.Available += one(s.available)
		others -= one(s.node.Exists())
	}
	for reason, spots := range byReason {
		add(reason, len(spots))
	}
	add(status.NotSelected, others)
	if r.controller != nil {
		st.Desired = r.controller.Replicas
	}
	return byReason
}

func one(so bool) int {
	if so {
		return 1
	}
	return 0
}

// unsettled reports whether a node keeps the set from being converged.
func unsettled(s *spot) bool {
	switch s.reason {
	case status.Starting, status.Removing:
		return true
	case status.Waiting, status.Unhealthy:
		return s.stepped || !s.cordoned()
	default:
		// A gate on a live pod holds back its update.
		return s.reason.IsGate() && s.owned && !s.down && !s.cordoned()
	}
}

func (r *round) reportInvalid() {
	err := r.state.Invalid(r.set)
	key := r.prefix.Arg(r.set.Entry.Key)
	advice := fmt.Sprintf("%s: %s. The set's pods stay as they are. Mend the spec, then run: consul kv put %s @FILE", key, words.Clip(err.Error()), key)
	r.raise(alertbook.InvalidSpec, nil, fmt.Sprintf("%s has an invalid spec and is frozen", r.ref), advice)
	if errors.Is(err, document.ErrEmpty) {
		r.plan.Status.Problems[len(r.plan.Status.Problems)-1].Reason = status.Empty
	}
	r.plan.Unsure = []types.SetRef{r.ref}
}

// reportNodes lists the nodes that an operator may have to see to.
func (r *round) reportNodes(byReason map[status.Reason][]*spot) {
	for _, reason := range slices.Sorted(maps.Keys(byReason)) {
		if spots := byReason[reason]; reason.IsGate() || reason == status.InvalidLabels || reason == status.Unhealthy {
			r.problem(reason, spots, fmt.Sprintf("%s: %s", spots[0].node.Name, spots[0].detail))
		}
	}
	if r.mode == active && r.controller == nil && r.plan.Status.Desired == 0 && r.plan.Status.Scheduled == 0 {
		r.problem(status.NoNodes, nil, fmt.Sprintf("The set selects %s, and no node matches. To see the nodes, run: consul kv get -recurse %s",
			Selection(r.spec), r.prefix.Arg(string(keys.NodeLabels))))
	}
}

func (r *round) problem(reason status.Reason, spots []*spot, message string) {
	if st := &r.plan.Status; len(st.Problems) < status.MaxProblems {
		st.Problems = append(st.Problems, status.Problem{Reason: reason, Message: message, Nodes: firstNodes(spots)})
	}
}

// raise reports a condition of this set alone, in the status and as an alert.
func (r *round) raise(name alertbook.Name, spots []*spot, summary, advice string) {
	r.problem(status.Reason(name), spots, advice)
	c := alertbook.Condition{Name: name, Sets: []types.SetRef{r.ref}, Summary: summary, Description: advice}
	if len(spots) > 0 {
		c.Details = map[string]string{"nodes": listNodes(spots)}
	}
	r.plan.Conditions = append(r.plan.Conditions, c)
}

// keep leaves one of this set's alerts as it is, open or not.
func (r *round) keep(name alertbook.Name) {
	if stored, ok := r.state.Alerts.Get(alertbook.Condition{Name: name, Sets: []types.SetRef{r.ref}}.Key()); ok && !stored.Resolved {
		r.problem(status.Reason(name), nil, stored.Description)
		r.plan.Conditions = append(r.plan.Conditions, alertbook.Condition{
			Name: name, Sets: stored.Sets, Summary: stored.Summary, Description: stored.Description, Details: stored.Details,
		})
	}
}

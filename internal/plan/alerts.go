package plan

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/dsfarm/dsfarm/internal/base/words"
	"github.com/dsfarm/dsfarm/internal/fleet"
	"github.com/dsfarm/dsfarm/internal/plan/rollout"
	"github.com/dsfarm/dsfarm/internal/spec/document"
	"github.com/dsfarm/dsfarm/internal/store/alertbook"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/status"
	"github.com/dsfarm/dsfarm/pkg/alerting"
)

// FleetConditions returns the causes for an alert that belong to no one set.
func FleetConditions(state *fleet.State, prefix keys.Prefix) []alertbook.Condition {
	names := state.Unreadable().Sorted()
	if len(names) == 0 {
		return nil
	}
	list := words.Some(names)
	return []alertbook.Condition{{
		Name:        alertbook.InvalidLabels,
		Nodes:       alertbook.AllOrNone(names),
		Summary:     fmt.Sprintf("the labels of %s cannot be read: %s", words.Count(len(names), "node"), list),
		Description: unreadableLabels(prefix, state.Node(names[0])),
		Details:     map[string]string{"nodes": list},
		Remedies:    []alerting.Remedy{{Purpose: "read the labels as they are stored", Command: "consul kv get " + prefix.Arg(keys.NodeLabels.Node(names[0]))}},
	}}
}

func reportInvalid(r *report) {
	s := r.set
	key := s.prefix.Arg(s.Set.Entry.Key)
	advice := fmt.Sprintf("%s: %s. The set's pods stay as they are. Mend the spec, then run: consul kv put %s @FILE", key, words.Clip(s.Invalid.Error()), key)
	r.raise(alertbook.InvalidSpec, nil, fmt.Sprintf("%s has an invalid spec and is frozen", s.Ref), advice, invalidRemedies(s))
	if errors.Is(s.Invalid, document.ErrEmpty) {
		r.problems[len(r.problems)-1].Reason = status.Empty
	}
}

func reportLost(r *report) {
	s := r.set
	r.raise(alertbook.StateLost, nil, fmt.Sprintf("%s has lost its stored state and is frozen", s.Ref),
		fmt.Sprintf("%s, so the farm cannot keep the set within its limits, and changes none of its pods. Put the key back from a backup. "+
			"Or check that the spec has the manifest that you want, since a rollback and a hold will be forgotten, and start afresh.", s.lost), lostRemedies(s))
}

// reportHold says how to end a hold, either way, and reports whether there is one.
func reportHold(r *report, o *outcome, held decisions) bool {
	s := r.set
	if len(held) == 0 {
		holds := s.mode == active && o.state.Guard.Hold != ""
		if holds {
			r.keep(alertbook.RemovalsHeld, s.Ref)
		}
		return holds
	}
	undo := "put the labels or the selector back"
	if s.mode == deleted {
		undo = fmt.Sprintf("put the spec back; if a farm saw it, its last valid text is in %s", s.prefix.Arg(keys.LastSpec(s.Ref)))
	}
	pods := words.Count(len(held), "pod")
	if !slices.ContainsFunc(held, func(d *decision) bool { return !d.down || d.node.Exists() }) {
		r.problem(status.Reason(alertbook.RemovalsHeld), held, fmt.Sprintf("%s would be removed from nodes that are down and have no labels, but %s. "+
			"Nobody is paged for that. To be rid of the nodes now, run: dsfarm delete node/NAME", pods, cmp.Or(o.state.Guard.Hold, "the guard holds")))
		return true
	}
	r.raise(alertbook.RemovalsHeld, held, fmt.Sprintf("%s: the removal of %s is held", s.Ref, pods),
		fmt.Sprintf("%s would be removed, but %s. If that is a mistake, %s. If it is meant, run: consul kv put %s %d",
			pods, cmp.Or(o.state.Guard.Hold, "the guard holds"), undo, s.prefix.Arg(keys.Approval(s.Ref)), len(held)), holdRemedies(o, held))
	return true
}

// reportRollout says what a person must know of the rollout.
func reportRollout(r *report, o *outcome) {
	s, ro := r.set, o.state.Rollout
	if o.phase == rollout.Stalled && s.policy(ro).Halted(ro) {
		reportHalt(r, o)
	} else if o.phase == rollout.Stalled {
		stuck, advice := stallAdvice(o)
		r.raise(alertbook.RolloutStalled, stuck, fmt.Sprintf("%s: the rollout of revision %s has stalled on %s", s.Ref, s.target.Revision, stuck),
			fmt.Sprintf("No node has progressed for %s. %s", s.spec.Rollout.ProgressDeadline, advice), stallRemedies(o, stuck))
	}
	if ro.Failed != "" {
		r.raise(alertbook.RolledBack, nil, fmt.Sprintf("%s was rolled back from revision %s", s.Ref, ro.Failed),
			fmt.Sprintf("Revision %s was given up because %s. The set stays at %s until the manifest in %s changes.",
				ro.Failed, ro.FailedBecause, s.target.Revision, s.prefix.Arg(keys.Spec(s.Ref))),
			undo(o, "put revision %s, which the pods run, back in the spec"))
	}
	if o.phase == rollout.AwaitingPromotion {
		r.problem(status.AwaitsPromotion, nil, fmt.Sprintf("The canary is available on %s. To go on, run: consul kv put %s %s",
			words.Count(o.tally.Tried, "node"), s.prefix.Arg(keys.Approval(s.Ref)), Promote),
			s.remedy("let the rollout go on to the other nodes", "rollout", "promote", s.Ref.String()))
	}
}

// reportFailures alerts on pods that fail by themselves.
func reportFailures(r *report, o *outcome) {
	s, ro := r.set, o.state.Rollout
	deadline := s.spec.Rollout.ProgressDeadline
	remedies := func(nodes decisions) []alerting.Remedy { return append(lookAt(s, nodes), undo(o, goBack)...) }
	switch sick := ailing(o); {
	case !ro.Unavailable:
	case len(sick) > o.tally.Budget:
		r.raise(alertbook.PodsUnavailable, sick, fmt.Sprintf("%s: %s unavailable on live nodes: %s", s.Ref, words.Count(len(sick), "pod"), sick),
			fmt.Sprintf("More than max_unavailable (%d) have been so for %s. %s.", o.tally.Budget, deadline, firstDetail(o, sick)), remedies(sick))
	case len(sick) > 0:
		r.raise(alertbook.PodsUnavailable, sick, fmt.Sprintf("%s has no available pod", s.Ref),
			fmt.Sprintf("None has been available for %s. %s.", deadline, firstDetail(o, sick)), remedies(sick))
	default:
		nodes := wanting(o)
		r.raise(alertbook.PodsUnavailable, nodes, fmt.Sprintf("%s has no available pod", s.Ref),
			fmt.Sprintf("None has been available for %s. %s.", deadline, firstDetail(o, nodes)), remedies(nodes))
	}
	if ro.Looping {
		pods := loopers(o)
		r.raise(alertbook.CrashLooping, pods, fmt.Sprintf("%s: %s in a crash loop: %s", s.Ref, words.Count(len(pods), "pod"), pods),
			fmt.Sprintf("Each has restarted %d times in 15 minutes. %s: %s.", loopRestarts, pods[0].node.Name, lastReport(pods[0])), remedies(pods))
	}
}

func lastReport(d *decision) string {
	if d.health == nil || d.health.Message == "" {
		return "the pod has restarted"
	}
	return d.health.Message
}

// revalued reports whether the rollout has changed nothing of a pod but its values.
func revalued(o *outcome, d *decision) bool {
	return slices.Contains(o.state.Rollout.Revalued, d.node.Name) && d.has() != nil && o.set.isGood(d.has())
}

// stallAdvice returns the nodes that a rollout has stalled on, and what to do.
func stallAdvice(o *outcome) (decisions, string) {
	s, stuck := o.set, o.nodes.named(o.tally.Charged)
	if len(stuck) == 0 && o.front.Candidates && o.tally.Candidates == 0 {
		return o.nodes.where(func(d *decision) bool { return d.hold == rollout.HoldCanary }), fmt.Sprintf(
			"No live, uncordoned node that the revision changes matches canary_selector, %s. Label one, or change the selector.", words.Clip(s.spec.Waves.CanarySelector.String()))
	}
	if len(stuck) == 0 {
		stuck = ailing(o).where(func(d *decision) bool { return s.wave(d.node) == o.front.Wave || len(o.tally.Behind) == 0 })
	}
	if len(stuck) > 0 {
		if revalued(o, stuck[0]) {
			return stuck, firstDetail(o, stuck) + ". The manifest has not changed. If a label or a secret has, mend that value."
		}
		return stuck, firstDetail(o, stuck) + ". If the manifest is at fault, apply a better one."
	}
	if slices.ContainsFunc(o.nodes, func(d *decision) bool { return d.hold == rollout.HoldMinHealth }) {
		return o.nodes.named(o.tally.Behind), fmt.Sprintf("%s available, and min_health is %d, so none may be replaced. Lower min_health, or add nodes.",
			words.Count(o.tally.Available, "pod"), s.spec.MinHealth)
	}
	stuck = o.nodes.where(func(d *decision) bool {
		reason := reasonOf(o, d)
		return reason == status.Waiting && d.hold != rollout.HoldWave || reason.IsGate() && d.owned() && d.suspended == nil
	})
	if len(stuck) == 0 {
		return nil, ""
	}
	return stuck, firstDetail(o, stuck) + "."
}

// reportReplicas alerts on a controller that is short, or cannot move a replica.
func reportReplicas(r *report, o *outcome) {
	s := r.set
	if s.controller == nil {
		return
	}
	stuck, short := stranded(o), o.shortage.replicas
	strand := func(advice string) {
		r.raise(alertbook.ReplicaStranded, stuck, fmt.Sprintf("%s cannot move its replica off %s", s.Ref, stuck),
			fmt.Sprintf("%s: %s. %s", stuck[0].node.Name, causes[stuck[0].misplaced], advice), strandedRemedies(s, stuck))
	}
	switch {
	case o.shortage.lasting:
		r.raise(alertbook.NotEnoughNodes, nil,
			fmt.Sprintf("%s has nodes for only %d of %s", s.Ref, s.controller.Replicas-short, words.Count(s.controller.Replicas, "replica")),
			fmt.Sprintf("The set selects %s, and is short of %s. Label more nodes, clear what holds back the selected ones, or lower replicas_desired.",
				Selection(s.spec), words.Count(short, "node")), shortageRemedies(s, short))
	case short > 0:
		r.keep(alertbook.NotEnoughNodes, s.Ref)
	case o.unplaced > 0 && !s.controller.Static && len(stuck) > 0:
		strand("No other node can take a replica. Label one, or clear what holds it back.")
	}
	if s.controller.Static && len(stuck) > 0 {
		strand("With static_strategy a replica never moves. Mend the node, or set allocation_strategy: dynamic_strategy.")
	}
	// A new farm waits out removal_grace again, and meanwhile cannot tell.
	if len(stuck) == 0 && slices.ContainsFunc(o.nodes, func(d *decision) bool { return d.kept() && !d.selected }) {
		r.keep(alertbook.ReplicaStranded, s.Ref)
	}
}

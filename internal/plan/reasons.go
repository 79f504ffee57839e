package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dsfarm/dsfarm/internal/base/words"
	"github.com/dsfarm/dsfarm/internal/fleet"
	"github.com/dsfarm/dsfarm/internal/plan/rollout"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/status"
	"github.com/dsfarm/dsfarm/pkg/ds"
)

// reasonOf returns the one reason that a node has.
func reasonOf(o *outcome, d *decision) status.Reason {
	s := o.set
	switch {
	case d.removal == removalHeld:
		return status.RemovalHeld
	case d.staysForOthers(s):
		return status.Required
	case d.leaving():
		return status.Removing
	case d.rewound && d.action == "" && (d.owned() || !d.taken()):
		return status.Rewound
	case d.suspended != nil && d.owned() && d.action == "":
		return status.Suspended
	case d.gate != nil && d.action == "":
		return d.gate.Reason
	case d.hold == rollout.HoldDown:
		return status.Deferred
	case d.action != "" || d.hold != rollout.NoHold || d.move == ds.Wait:
		return status.Waiting
	case d.move == ds.Yield:
		return status.Contended
	case d.unreadable:
		return status.InvalidLabels
	case !d.owned() && s.controller != nil:
		return status.NotSelected
	case !d.owned():
		return status.Waiting
	case moving(s, d):
		return status.Removing
	case d.down && !o.charged(d):
		return status.NotReady
	case d.class == rollout.Available:
		return status.Running
	case d.down || d.class != rollout.Warming && !s.unreported && (d.failing() || d.timedOut):
		return status.Unhealthy
	default:
		return status.Starting
	}
}

// moving reports whether a replica stays only until its successor is available.
func moving(s *subject, d *decision) bool {
	return d.misplaced != noCause && s.mode == active && !s.controller.Static
}

func (o *outcome) charged(d *decision) bool {
	_, found := slices.BinarySearch(o.tally.Charged, d.node.Name)
	return found
}

// detailOf says more about a node's reason.
func detailOf(o *outcome, d *decision) string {
	s := o.set
	switch reason := reasonOf(o, d); {
	case d.removal == removalHeld:
		return whyLost(s, d) + "; the removal guard holds the pod"
	case reason == status.Required:
		return whyLost(s, d) + "; " + requiredDetail(d)
	case d.move == ds.HandOver:
		return fmt.Sprintf("the pod passes to %s in place", d.other)
	case d.leaving() && s.standsStill():
		return whyLost(s, d) + "; " + whyStill(s)
	case d.leaving() && !graceOver(d) && s.spec.RemovalGrace > 0:
		return whyLost(s, d) + "; the pod goes when removal_grace ends"
	case d.leaving() && !graceOver(d) && d.losesByRecord(s):
		return fmt.Sprintf("%s; the pod goes once the node's own labels have said so for %s", whyLost(s, d), recordGrace(s.spec, d.node))
	case d.leaving():
		return whyLost(s, d)
	case d.action != "":
		return "about to be " + strings.ReplaceAll(string(d.action), "_", " ") + ": " + why(o, d)
	case reason == status.Rewound:
		return rewoundDetail(s, d)
	case reason == status.Suspended:
		return d.suspended.Detail
	case d.gate != nil:
		return d.gate.Detail
	case d.hold != rollout.NoHold && d.damaged:
		return damage(d) + "; " + holdDetail(o, d)
	case d.hold != rollout.NoHold:
		return holdDetail(o, d)
	case d.unreadable:
		return unreadableDetail(s, d)
	case !d.owned():
		return absenceDetail(s, d)
	case moving(s, d):
		return causes[d.misplaced] + "; the pod goes when another replica is available"
	case d.presumed:
		return presumedDetail(s, d) + "; " + healthDetail(s, d, reason)
	default:
		return healthDetail(s, d, reason)
	}
}

// why says why a node has its action.
func why(o *outcome, d *decision) string {
	switch {
	case d.action == Schedule && d.rewound:
		return damage(d)
	case d.action == Schedule:
		return "the node is selected"
	case d.action == Adopt:
		return "the pod was there with no owner"
	case d.action == TakeOver:
		return fmt.Sprintf("%s no longer wants the pod", d.other)
	case d.action == Relabel:
		return "the pod's labels differ from pod_labels"
	case d.action == SignAgain:
		return "the manifest has a new signature"
	case d.action == Repair:
		return damage(d)
	case d.action == Update && o.state.Rollout.Failed != "":
		return "the rollout was rolled back"
	case d.action == Update:
		return whyUpdated(o.set, d)
	default:
		return whyLost(o.set, d)
	}
}

func whyStill(s *subject) string {
	if s.Freeze != nil {
		return "an operator has frozen the set"
	}
	return "the set stands still, because Consul has gone back to an earlier state"
}

func rewoundDetail(s *subject, d *decision) string {
	text := fmt.Sprintf("the node keeps revision %s running, because Consul has gone back to an earlier state", d.pod.Reality.Revision)
	if s.Recovering {
		return text
	}
	return fmt.Sprintf("%s. Apply the newer spec again, or accept the earlier state: consul kv put %s %s", text, s.prefix.Arg(keys.Recovery), fleet.Yes)
}

func damage(d *decision) string {
	if d.rewound {
		return "the store had lost what the node runs"
	}
	if d.pod.Intent == nil {
		return "the intent was deleted"
	}
	return "the intent was edited"
}

var causes = map[cause]string{
	unselected: "the node is no longer selected",
	draining:   "the node is draining",
	longDown:   "the node has been down for replace_after",
	neverHeard: "the node has never reported, and replace_after has passed",
	scaledDown: "replicas_desired was lowered",
	surplus:    "the set has more replicas than it needs",
}

func whyLost(s *subject, d *decision) string {
	switch {
	case s.mode == deleted:
		return "the set was deleted"
	case d.cause == surplus && d.misplaced != noCause:
		return causes[d.misplaced] + ", and another replica has taken over"
	case d.cause != unselected || d.node.Exists():
		return causes[d.cause]
	case d.retired:
		return "the node is long down and its labels were deleted"
	default:
		return "the node's labels were deleted"
	}
}

var holds = map[rollout.Hold]string{
	rollout.HoldDown:        "the node is down; it is updated when it returns",
	rollout.HoldPaused:      "the rollout is paused",
	rollout.HoldStalled:     "the rollout has stalled",
	rollout.HoldCanary:      "waiting for the canary",
	rollout.HoldCordoned:    "cordoned nodes are updated last",
	rollout.HoldUnsettled:   "waiting for the pod to report",
	rollout.HoldMinHealth:   "an update would leave fewer than min_health pods available",
	rollout.HoldRoom:        "waiting its turn: as many pods are changing as a farm can keep track of",
	rollout.HoldMaxStarting: "waiting its turn: as many pods are starting as max_starting allows",
}

func holdDetail(o *outcome, d *decision) string {
	switch {
	case d.hold == rollout.HoldPaused && o.set.standsStill():
		return whyStill(o.set)
	case d.hold == rollout.HoldWave:
		return waveDetail(o, d)
	case d.hold == rollout.HoldCanary && o.phase == rollout.Baking:
		return "waiting for the canary, which bakes until " + bakeEnd(o)
	case d.hold != rollout.HoldBudget:
		return holds[d.hold]
	}
	text := "waiting its turn: max_unavailable allows " + words.Count(o.budget(), "pod") + " at a time"
	if charged := o.tally.Charged; len(charged) > 0 {
		text += ", and the rollout is waiting for " + words.Some(charged)
	}
	return text
}

func unreadableDetail(s *subject, d *decision) string {
	if d.node.LabelsErr != nil {
		return unreadableLabels(s.prefix, d.node)
	}
	key := s.prefix.Arg(keys.PodLabels.Pod(d.node.Name, s.PodID))
	return fmt.Sprintf("%s: %s. The pod's owner is unknown, so it is left alone. Mend the key, or run: consul kv delete %s",
		key, words.Clip(d.pod.Labels.Err.Error()), key)
}

func unreadableLabels(prefix keys.Prefix, node *fleet.Node) string {
	key := prefix.Arg(keys.NodeLabels.Node(node.Name))
	return fmt.Sprintf("%s: %s. The node keeps its pods and gets no new ones. Mend it with: consul kv put %s LABELS",
		key, words.Clip(node.LabelsErr.Error()), key)
}

// absenceDetail says why the set has no pod on a node that it selects.
func absenceDetail(s *subject, d *decision) string {
	switch {
	case d.spare:
		return "the node is eligible, but the set has enough replicas"
	case s.mode == frozen:
		return "the set is frozen: its stored state is lost"
	case d.other == nil && s.controller != nil:
		return "the node is eligible, but the set is disabled"
	case d.other == nil:
		return "the set is disabled"
	case d.move == ds.Ignore:
		return fmt.Sprintf("%s has its own pod %s here", d.other, s.PodID)
	case d.move == ds.Wait:
		return fmt.Sprintf("the pod passes from %s when that set's removal_grace ends", d.other)
	case !d.pod.OwnedBy(*d.other):
		return fmt.Sprintf("%s also selects this node, and is older", d.other)
	case s.Find(*d.other).Freeze != nil:
		return fmt.Sprintf("%s owns pod %s here, and keeps it while it is frozen", d.other, s.PodID)
	case s.Find(*d.other).Active():
		return fmt.Sprintf("%s owns pod %s here and also selects this node", d.other, s.PodID)
	case s.Find(*d.other).Invalid != nil:
		return fmt.Sprintf("%s owns pod %s here, and keeps it while its spec is invalid", d.other, s.PodID)
	default:
		return fmt.Sprintf("%s owns pod %s here, and keeps it while it is disabled", d.other, s.PodID)
	}
}

func healthDetail(s *subject, d *decision, reason status.Reason) string {
	var says string
	if d.health != nil && d.health.Message != "" {
		says = ": " + d.health.Message
	}
	switch {
	case d.down && reason == status.Unhealthy:
		return "the node went silent after it got the revision"
	case d.down:
		return "the node is down; its pod stays"
	case d.class == rollout.Available:
		return "the pod is available"
	case d.unstable:
		return fmt.Sprintf("the pod has restarted %d times on a revision that is still being rolled out%s", d.health.Restarts, says)
	case d.class == rollout.Warming:
		return "the pod passes its check, and must do so for min_ready"
	case s.unreported:
		return "the intent is written; nothing reports on it"
	case d.failing():
		return "the pod is " + string(d.health.Status) + says
	case d.timedOut:
		return fmt.Sprintf("the pod was not available within the timeout of %s%s", s.spec.Timeout, says)
	case d.installed():
		return "the pod has not passed its check yet" + says
	default:
		return "the node has not started the pod yet" + says
	}
}

package reference

import (
	"fmt"
	"slices"

	"github.com/dsfarm/dsfarm/internal/base/words"
	"github.com/dsfarm/dsfarm/internal/store/status"
)

// turn orders the pods that lack the target revision.
type turn uint8

const (
	// turnReached has had a revision of this rollout and is unavailable, so a
	// newer one can only help.
	turnReached turn = iota
	// turnBroken is unavailable already, so replacing it costs nothing.
	turnBroken
	// turnWarming takes budget already, but is doing its job.
	turnWarming
	// turnUnsettled has not said yet whether it works, as on a node just back.
	turnUnsettled
	turnAvailable
	turnDown
)

func (r *round) turnOf(s *spot) turn {
	switch {
	case s.available:
		return turnAvailable
	case s.serving:
		return turnWarming
	case s.charged || r.isExcused(s):
		return turnReached
	case s.down:
		return turnDown
	case s.failing() || r.lasted(s.unavailableSince, r.spec.Rollout.MinReady):
		return turnBroken
	default:
		return turnUnsettled
	}
}

const awaitsCanary = "waiting for the canary"

// rollOut updates as many pods as the rollout allows, and says why the rest wait.
func (r *round) rollOut() {
	outdated := r.where(func(s *spot) bool {
		// A replica whose removal is held keeps its charge, which a newer revision can end.
		stays := s.kept() || s.charged && s.reason == status.RemovalHeld
		return stays && !s.stepped && s.pod.Intent != nil && s.revision() != r.target.Revision
	})
	for _, s := range outdated {
		s.turn = r.turnOf(s)
	}
	slices.SortStableFunc(outdated, func(a, b *spot) int {
		if a.cordoned() != b.cordoned() {
			return one(a.cordoned()) - one(b.cordoned())
		}
		return int(a.turn) - int(b.turn)
	})
	for _, s := range outdated {
		reason, detail := s.reason, s.detail
		if s.turn == turnDown {
			s.say(status.Deferred, "the node is down; it is updated when it returns")
		} else if obstacle := r.obstacle(s); obstacle != "" {
			s.say(status.Waiting, obstacle)
		} else if r.fitsUpdate(s) {
			r.update(s)
		}
		// The status must go on showing the hold, which needs an operator.
		if s.leaving {
			s.say(reason, detail)
		}
	}
}

// obstacle says what keeps a pod from being updated now, or nothing.
func (r *round) obstacle(s *spot) string {
	c, ro := &r.census, &r.memory.Rollout
	used := c.used
	if s.cordoned() {
		used += c.usedByCordoned
	}
	switch {
	case r.spec.Rollout.Paused:
		return "the rollout is paused"
	case r.unreported || s.turn == turnReached:
		return ""
	case ro.Stalled && len(c.charged) > 0:
		return "the rollout has stalled"
	case r.inCanary() && c.canaries >= r.spec.Rollout.Canary:
		return awaitsCanary
	case s.cordoned() && len(c.behind)+len(c.charged) > 0:
		return "cordoned nodes are updated last"
	case s.turn == turnBroken:
		return ""
	case s.turn == turnUnsettled && len(c.charged)+c.updated < c.budget:
		return ""
	case s.turn == turnUnsettled:
		return "waiting for the pod to report"
	case used+one(s.available) > c.budget:
		return r.budgetSpent()
	case c.available-one(s.available) < r.spec.MinHealth:
		r.minHealthBinds = true
		return "an update would leave fewer than min_health pods available"
	default:
		return ""
	}
}

// budgetSpent is the same for every waiting node, of which there may be thousands.
func (r *round) budgetSpent() string {
	if r.budgetText == "" {
		r.budgetText = fmt.Sprintf("waiting its turn: max_unavailable allows %s at a time", words.Count(r.census.budget, "pod"))
		if len(r.census.charged) > 0 {
			r.budgetText += ", and the rollout is waiting for " + listNodes(r.census.charged)
		}
	}
	return r.budgetText
}

// fitsUpdate keeps the old pod on a node that has no room for what the new
// revision claims beyond it.
func (r *round) fitsUpdate(s *spot) bool {
	more := growth(s.pod.Intent.Claims, r.target.Claims)
	if more.IsZero() {
		return true
	}
	g := r.ledgerOf(s).fit(s.node, more)
	if g.closed() {
		s.say(g.reason, "the old revision stays: "+g.detail)
	}
	return !g.closed()
}

func (r *round) update(s *spot) {
	step := Step{Action: Update, Why: "the manifest changed"}
	if r.memory.Rollout.Failed != "" {
		step.Why = "the rollout was rolled back"
	}
	if !r.unreported {
		step.cost = costsUpdate
		c := &r.census
		c.canaries++
		c.updated += one(!s.charged)
		c.available -= one(s.available)
		if s.cordoned() {
			c.usedByCordoned += one(s.available)
		} else {
			c.used += one(s.available)
			r.openRollout()
		}
	}
	r.step(s, step, r.target)
}

package reference

import (
	"slices"

	"github.com/dsfarm/dsfarm/internal/store/keys"
)

// census counts a set's pods as a rollout sees them.
type census struct {
	// desired is the number of pods that the set should have, and budget how many
	// of them may be unavailable.
	desired, budget int
	// available is at any revision; proven is available at the target.
	available, proven int
	// used is the part of the budget that is taken.
	used int
	// usedByCordoned holds back only the updates of other cordoned nodes. Without
	// it, a revision could take every cordoned node down at once.
	usedByCordoned int
	// canaries counts the pods that have the target and are not written off.
	canaries int
	// starting counts the pods that have never been available.
	starting int

	// charged are unavailable since the rollout reached them.
	charged []*spot
	// updated counts the other pods that this round updates.
	updated int
	// behind lack the target, on nodes that are not cordoned, and that are live or
	// excused. Of a long backlog only the first are here.
	behind []*spot
	// warming is set if a pod at the target is inside its min_ready.
	warming bool
}

func (s *spot) cordoned() bool { return s.node.Tainted(keys.Cordoned) }

// isCharged reports whether a pod has been unavailable since the open rollout
// reached it. The indexes tell that, so a new farm needs no list of such nodes.
func (r *round) isCharged(s *spot) bool {
	ro := &r.memory.Rollout
	// A deleted intent has no index to go by, and must not free the budget.
	reached := ro.After != 0 && (s.pod.IntentIndex > ro.After || s.pod.Intent == nil && s.down)
	if !reached || r.unreported || s.available || s.cordoned() || r.isExcused(s) {
		return false
	}
	// A pod that was given the last good revision instead has not been reached.
	return ro.Good == "" || s.revision() != ro.Good || r.target.Revision == ro.Good
}

func (r *round) isExcused(s *spot) bool {
	_, found := slices.BinarySearch(r.memory.Rollout.Excused, s.node.Name)
	return found
}

// takeCensus counts the pods that are to stay.
func (r *round) takeCensus() {
	running, silent, behind := r.quiet[quietRunning], r.quiet[quietSilent], r.quiet[quietBehind]
	c := census{desired: running + silent + behind, available: running + behind, proven: running, canaries: running + silent, starting: silent}
	for _, s := range r.spots {
		c.desired += one(s.selected)
		// A replica that is to be scaled away keeps its charge until it is gone.
		if !s.owned || s.leaving && (!s.selected || !r.isCharged(s)) {
			continue
		}
		current, cordoned := s.revision() == r.target.Revision, s.cordoned()
		if !current && s.kept() && !cordoned && (!s.down || r.isExcused(s)) {
			c.behind = append(c.behind, s)
		}
		switch s.charged = r.isCharged(s); {
		case s.available:
			c.available++
			c.proven += one(current)
			c.canaries += one(current)
		case cordoned:
			c.usedByCordoned += one(current || !s.down)
		case s.charged || !s.down && !r.isExcused(s):
			c.used++
			c.canaries += one(current)
			c.starting += one(!s.wasAvailable && !s.down)
			c.warming = c.warming || current && s.serving
			if s.charged {
				c.charged = append(c.charged, s)
			}
		}
	}
	if r.controller != nil {
		c.desired = r.controller.Replicas
	}
	c.budget = max(1, r.spec.Rollout.MaxUnavailable.Of(c.desired))
	r.census = c
}

package plan

import (
	"github.com/dsfarm/dsfarm/internal/fleet"
	"github.com/dsfarm/dsfarm/internal/spec/blueprint"
)

// meant returns what a pod's intent should be, and whether it is something else. A
// repair puts back what the node runs, so that it changes nothing there.
//
// An intent that is merely old must wait for the rollout. A farm writes only
// revisions that are in the history, or that the node runs. So any other is an
// edit, unless it predates the history or came with the pod when the set took it.
func meant(s *subject, pod *fleet.Pod, last *blueprint.Manifest) (manifest *blueprint.Manifest, damaged bool) {
	state := &s.stored.State
	readable := pod.Intent != nil && pod.Intent != fleet.Unreadable
	if readable && (len(state.History) == 0 || s.knows(pod.Intent) || pod.IntentIndex <= max(pod.LabelsIndex, state.KnownSince)) {
		return pod.Intent, false
	}
	runs := last
	if pod.Reality != nil && pod.Reality.ID == s.PodID {
		runs = s.asKnown(pod.Reality)
	}
	if readable && runs != nil && runs.Revision == pod.Intent.Revision {
		return pod.Intent, false
	}
	return runs, true
}

// withIntent remembers a sound intent.
func (t timers) withIntent(intent, reality *blueprint.Manifest) timers {
	t.ran = t.ran && t.intent.Revision == intent.Revision || reality != nil && reality.Revision == intent.Revision
	t.intent = intent
	return t
}

// restorable returns the last sound intent, unless a farm may not write it: see meant.
func (t timers) restorable(s *subject) *blueprint.Manifest {
	if t.intent != nil && (t.ran || s.knows(t.intent)) {
		return t.intent
	}
	return nil
}

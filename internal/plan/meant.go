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
func meant(s *subject, pod *fleet.Pod, t timers) (manifest *blueprint.Manifest, damaged bool) {
	state := &s.stored.State
	readable := pod.Intent != nil && pod.Intent != fleet.Unreadable
	if readable && (len(state.History) == 0 || s.knows(pod.Intent) || pod.IntentIndex <= max(pod.LabelsIndex, state.KnownSince)) {
		return pod.Intent, false
	}
	var runs *blueprint.Manifest
	switch {
	case pod.Reality != nil && pod.Reality.ID == s.PodID:
		runs = s.asKnown(pod.Reality)
	case t.intent != nil && (t.ran || s.knows(t.intent)):
		runs = t.intent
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

package check

import "slices"

// budgeted counts only what no lag in the farm's view can explain: pods that
// have not been available at any time since their update, and victims that have
// long been serving.
func (w Write) budgeted(set Set, pods []Pod, after Store) []Violation {
	spec, _ := w.Before.active(set)
	var taken []Pod
	goingBackTo := 0
	for _, pod := range pods {
		text := after.intent(pod).Value
		if found := w.valued(set, pod, text); found != nil {
			return found
		}
		switch {
		case string(withoutValues(text)) == w.Before.manifestFor(spec, pod.node()) || string(text) == string(w.Before["reality/"+string(pod)].Value) && !w.Before.serving(pod):
		case spec.mayGoBackTo(set, readManifest(text).Config):
			goingBackTo = BuildOf(text)
		default:
			return broke(Cause, "%s updated %s to build %d, which is not its spec's", set, pod, BuildOf(text))
		}
		if w.Takes(pod) {
			taken = append(taken, pod)
		}
	}
	charged := slices.DeleteFunc(w.Before.podsOf(set), func(pod Pod) bool {
		intent := w.Before.intent(pod)
		updated := intent.ModifyIndex > w.Before["labels/pod/"+string(pod)].ModifyIndex
		unproven := !w.Before.installed(pod) || readManifest(intent.Value).Config.Bad
		// A rollback does not wait for the pods that were broken when it began.
		excused := spec.Rollout.AutoRollback && (!w.Taken[pod] || goingBackTo != 0 && BuildOf(intent.Value) != goingBackTo)
		return !updated || !unproven || excused || !w.Before.selects(spec, pod.node()) || !w.settled("labels/node/"+pod.node())
	})
	if len(taken) > 0 && len(taken)+len(charged) > spec.Rollout.MaxUnavailable {
		return broke(Budget, "%s updated the healthy %v while %v were unavailable; max_unavailable is %d", set, taken, charged, spec.Rollout.MaxUnavailable)
	}
	return nil
}

// mayGoBackTo reports whether a build can be the last good one of a set that rolls back.
func (s Spec) mayGoBackTo(set Set, build Build) bool {
	return s.Rollout.AutoRollback && build.Set == set && !build.Bad && build.Number < BuildOf([]byte(s.Manifest))
}

// Takes reports whether a change of the pod's intent takes it out of a long service.
func (w Write) Takes(pod Pod) bool {
	return w.Before.serving(pod) && w.settled("intent/"+string(pod), "reality/"+string(pod), "dsfarm/health/"+string(pod), "dsfarm/alive/"+pod.node())
}

func (w Write) settled(keys ...string) bool {
	return !slices.ContainsFunc(keys, func(key string) bool { return w.Before[key].ModifyIndex > w.Settled })
}

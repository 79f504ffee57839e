package check

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
)

// Converged says how a whole store, whose specs are valid and do not contend,
// falls short of what they ask.
func (s Store) Converged() error {
	var faults []error
	owned := 0
	for _, set := range s.Sets() {
		spec, _ := s.active(set)
		want := len(slices.DeleteFunc(s.Under("labels/node/"), func(node string) bool { return !s.selects(spec, node) }))
		if spec.Replicas != nil {
			want = *spec.Replicas
		}
		pods := s.podsOf(set)
		owned += len(pods)
		if len(pods) != want {
			faults = append(faults, fmt.Errorf("%s has %v, and should have %d pods", set, pods, want))
		}
		for _, pod := range pods {
			if !s.wants(set, pod) || !s.current(spec, pod) || !s.serving(pod) {
				faults = append(faults, fmt.Errorf("%s of %s is not selected, current and healthy", pod, set))
			}
		}
		if state := s.State(set); state != "converged" && (want > 0 || state != "unreported") {
			faults = append(faults, fmt.Errorf("%s has the status %s", set, s["dsfarm/status/"+string(set)].Value))
		}
	}
	for prefix, want := range map[string]int{
		"intent/": owned, "labels/pod/": owned, "reality/": owned, "dsfarm/health/": owned,
		"dsfarm/status/": len(s.Sets()), "lock/": len(s.Sets()), "dsfarm/alerts/": 0,
	} {
		if got := s.Under(prefix); len(got) != want {
			faults = append(faults, fmt.Errorf("%s should have %d keys, and has %v", prefix, want, got))
		}
	}
	return errors.Join(faults...)
}

// State returns the state in a set's status.
func (s Store) State(set Set) string {
	var status struct{ State string }
	_ = json.Unmarshal(s["dsfarm/status/"+string(set)].Value, &status) // no status, no state
	return status.State
}

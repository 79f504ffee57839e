package plan

import (
	"maps"

	"github.com/dsfarm/dsfarm/internal/fleet"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/setstate"
	"github.com/dsfarm/dsfarm/pkg/labels"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// podIDLabel is a label that P2 puts on every replica.
const podIDLabel = "pod_id"

// ownedLabels returns a pod's labels with this set as its only owner.
func ownedLabels(s *subject, scale setstate.Scale, pod *fleet.Pod) labels.Set {
	set := disownedLabels(s, scale, pod)
	delete(set, keys.DaemonSetLabel)
	delete(set, keys.ControllerLabel)
	delete(set, keys.RecoverLabel)
	if s.controller != nil {
		set[podIDLabel] = string(s.PodID)
		maps.Copy(set, s.controller.PodLabels)
	}
	set[keys.OwnerLabel(s.Ref.Kind)] = string(s.Ref.ID)
	return set
}

// disownedLabels returns a pod's labels without those that this set puts there.
func disownedLabels(s *subject, scale setstate.Scale, pod *fleet.Pod) labels.Set {
	set := labels.Set{}
	if pod.Labels != nil {
		maps.Copy(set, pod.Labels.Set)
	}
	delete(set, keys.OwnerLabel(s.Ref.Kind))
	if s.Ref.Kind == types.ReplicationController {
		delete(set, podIDLabel)
		for _, key := range scale.Labels {
			delete(set, key)
		}
	}
	return set
}

package reference

import (
	"fmt"

	"github.com/dsfarm/dsfarm/internal/base/words"
	"github.com/dsfarm/dsfarm/internal/fleet"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/nodeinfo"
	"github.com/dsfarm/dsfarm/internal/store/status"
)

// standing returns the reason of a node about which the round decided nothing.
func (r *round) standing(s *spot) (status.Reason, string) {
	switch {
	case s.frozen && s.node.LabelsErr != nil:
		return status.InvalidLabels, UnreadableLabels(r.prefix, s.node)
	case s.frozen:
		key := r.prefix.Arg(keys.PodLabels.Pod(s.node.Name, r.pod))
		return status.InvalidLabels, fmt.Sprintf("%s: %s. The pod's owner is unknown, so it is left alone. Mend the key, or run: consul kv delete %s",
			key, words.Clip(s.pod.Labels.Err.Error()), key)
	case !s.owned && r.controller != nil:
		return status.NotSelected, "the node is eligible, but the set is disabled"
	case !s.owned:
		return status.Waiting, "the set is disabled"
	case s.misplaced != "" && r.mode == active && !r.controller.Static:
		return status.Removing, s.misplaced + "; the pod goes when another replica is available"
	case s.down && s.charged:
		return status.Unhealthy, "the node went silent after it got the revision"
	case s.down:
		return status.NotReady, "the node is down; its pod stays"
	case s.available:
		return status.Running, "the pod is available"
	case s.serving:
		return status.Starting, "the pod passes its check, and must do so for min_ready"
	case r.unreported:
		return status.Starting, "the intent is written; nothing reports on it"
	case s.failing():
		return status.Unhealthy, "the pod is " + string(s.health.Status) + s.says()
	case r.failed(s):
		return status.Unhealthy, fmt.Sprintf("the pod was not available within the timeout of %s%s", r.spec.Timeout, s.says())
	case s.installed():
		return status.Starting, "the pod has not passed its check yet" + s.says()
	default:
		return status.Starting, "the node has not started the pod yet" + s.says()
	}
}

// failing reports whether the node says that the pod's intent is not healthy.
func (s *spot) failing() bool {
	h := s.health
	if h == nil || h.Status == nodeinfo.Passing || h.Status == nodeinfo.Unknown {
		return false
	}
	return s.installed() || h.Revision != "" && h.Revision == s.revision()
}

// failed reports whether the pod has been unavailable for the set's timeout.
func (r *round) failed(s *spot) bool {
	return r.spec.Timeout > 0 && !s.available && r.lasted(s.unavailableSince, r.spec.Timeout)
}

func (s *spot) says() string {
	if s.health == nil || s.health.Message == "" {
		return ""
	}
	return ": " + s.health.Message
}

// UnreadableLabels explains a node whose labels cannot be used, with the fix.
func UnreadableLabels(prefix keys.Prefix, node *fleet.Node) string {
	key := prefix.Arg(keys.NodeLabels.Node(node.Name))
	return fmt.Sprintf("%s: %s. The node keeps its pods and gets no new ones. Mend it with: consul kv put %s LABELS",
		key, words.Clip(node.LabelsErr.Error()), key)
}

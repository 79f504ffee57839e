package agent

import (
	"fmt"

	"github.com/dsfarm/dsfarm/internal/store/cluster"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/pkg/labels"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// orphan is a pod whose intent is gone, by a consistent read of that one key.
type orphan struct {
	id types.PodID
	// labels is the pod's labels/pod/ key.
	labels kv.Entry
	// cameFrom is the cluster in which its intent was last seen, cluster the
	// one that answers now, and accepted the one that --accept-cluster named.
	cameFrom, cluster, accepted cluster.ID
}

// judge says whether the pod stops and, if it runs on for a cause that needs a
// person, what that is.
func (o orphan) judge(prefix keys.Prefix) (stop bool, warning string) {
	if o.labels.Exists() {
		set, err := labels.ParseSet(o.labels.Value)
		if err != nil {
			return false, fmt.Sprintf("pod %s has no intent but runs on, because its labels are unreadable; correct them, or stop it with: consul kv delete %s",
				o.id, prefix.Arg(o.labels.Key))
		}
		for _, owner := range []string{keys.DaemonSetLabel, keys.ControllerLabel} {
			if _, owned := set[owner]; owned {
				return false, "" // a farm will put the intent back
			}
		}
	}
	if o.cluster != o.cameFrom && o.cluster != o.accepted {
		return false, fmt.Sprintf("pod %s has no intent but runs on, because it came from cluster %s and this is %s; "+
			"put its spec back, or stop it by restarting the agent with --accept-cluster", o.id, o.cameFrom, o.cluster)
	}
	return true, ""
}

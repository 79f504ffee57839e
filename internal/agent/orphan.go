package agent

import (
	"cmp"
	"context"
	"fmt"

	"github.com/dsfarm/dsfarm/internal/agent/pods"
	"github.com/dsfarm/dsfarm/internal/store/cluster"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/internal/store/nodeinfo"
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
	// kept is from the pod's trail.
	kept nodeinfo.Keeping
	// keepable is false if the agent has no record of what runs. A farm is not told of such a pod.
	keepable bool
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
	if o.cluster != o.cameFrom && o.cluster != o.accepted && !released(o.labels, o.kept) {
		stopIt := "by restarting the agent with --accept-cluster"
		if o.keepable {
			stopIt = "with dsfarm recover, or " + stopIt
		}
		return false, fmt.Sprintf("pod %s has no intent but runs on, because it came from cluster %s and this is %s; "+
			"put its spec back, or stop it %s", o.id, o.cameFrom, o.cluster, stopIt)
	}
	return true, ""
}

// stopIfUnwanted believes single keys only: a list can be short for lack of
// permission. The cluster's id comes last, so that it shows whether the other
// two were absent because Consul had been emptied.
func (a *agent) stopIfUnwanted(ctx context.Context, pod pods.Status) (warning string, err error) {
	intent, err := a.client.Get(ctx, keys.Intents.Pod(a.cfg.Node, pod.ID))
	if err != nil {
		return "", err
	}
	if intent.Exists() {
		return "", fmt.Errorf("a list left out %s, which exists", a.client.Prefix().Full(intent.Key))
	}
	o := orphan{id: pod.ID, cameFrom: pod.Cluster, accepted: a.accepted, kept: a.trails.of[pod.ID].Kept, keepable: keepable(pod)}
	o.labels, err = a.client.Get(ctx, keys.PodLabels.Pod(a.cfg.Node, pod.ID))
	if err != nil {
		return "", err
	}
	o.cluster, err = a.readCluster(ctx)
	if err != nil {
		return "", err
	}
	stop, warning := o.judge(a.client.Prefix())
	log := a.log.WithField("pod", pod.ID)
	if !stop && warning == "" {
		log.Info("the pod's intent is gone, but it still has an owner label; it runs on")
		return "", nil
	}
	kept, err := a.keeps(ctx, pod, intent)
	if kept || !stop {
		return cmp.Or(warning, keptWarning(pod.ID)), err
	}
	log.Info("the pod's intent and owner label are gone; stopping it")
	a.runner.Remove(pod.ID)
	delete(a.trails.of, pod.ID)
	return "", nil
}

package agent

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dsfarm/dsfarm/internal/agent/host"
	"github.com/dsfarm/dsfarm/internal/agent/pods"
	"github.com/dsfarm/dsfarm/internal/consul"
	"github.com/dsfarm/dsfarm/internal/spec/manifest"
	"github.com/dsfarm/dsfarm/internal/store/cluster"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// followIntents runs what intent/<node>/ names, and stops what the stop rule allows.
func (a *agent) followIntents(ctx context.Context) error {
	err := a.follow(ctx)
	a.saveTrails()
	// A pod must learn the name that a farm gives to the store before that farm removes it.
	a.watches.cluster.need(a.lingering || len(a.unwatched.cluster) == 0 && len(a.runner.Pods()) > 0)
	a.watches.podLabels.need(a.lingering)
	if unreadable, ok := errors.AsType[clusterError](err); ok {
		a.machine.setObstacle(host.Obstacle{Reason: "UnreadableCluster", Message: unreadable.Error()})
	} else if errors.Is(err, consul.ErrDenied) {
		a.machine.setObstacle(host.Obstacle{Reason: "PermissionDenied", Message: "permission fault: " + err.Error()})
	} else if err == nil {
		a.machine.setObstacle(host.Obstacle{})
	}
	return err
}

func (a *agent) follow(ctx context.Context) error {
	// The id is read before the intents. The other way round, intents read just
	// before Consul was emptied would pass for the new cluster's, which would
	// then have the right to stop them.
	cluster, err := a.readCluster(ctx)
	if err != nil {
		return err
	}
	if a.cfg.AcceptCluster && a.accepted == "" {
		a.accepted, a.accepting = cluster, true
		a.log.WithField("cluster", cluster).Warn("accepting this cluster: pods for which it has no intent will stop")
	}
	folder := keys.Intents.Folder(a.cfg.Node)
	entries, err := a.list(ctx, folder)
	if err != nil {
		return err
	}
	var warnings []string
	intended, running := map[types.PodID]bool{}, map[types.PodID]pods.Status{}
	for _, pod := range a.runner.Pods() {
		running[pod.ID] = pod
	}
	for _, entry := range entries {
		id, ok := podOf(folder, entry.Key)
		if !ok {
			// A real UUID pod's key holds no manifest of that id.
			if _, err := parseIntent(id, entry); err == nil {
				warnings = append(warnings, fmt.Sprintf("pod %s is not run, because P2 keeps ids of that form for its UUID pods; give it another id", id))
			}
			continue
		}
		intended[id] = true
		warning, err := a.followIntent(ctx, id, running[id], entry, cluster)
		if err != nil {
			return err
		}
		if warning != "" {
			warnings = append(warnings, warning)
		}
	}
	for _, pod := range a.runner.Pods() {
		if intended[pod.ID] || pod.Removing {
			continue
		}
		warning, err := a.stopIfUnwanted(ctx, pod)
		if err != nil {
			return err
		}
		if warning != "" {
			warnings = append(warnings, warning)
		}
	}
	a.accepting = false
	a.lingering = slices.ContainsFunc(a.runner.Pods(), func(pod pods.Status) bool {
		return !pod.Removing && (!intended[pod.ID] || a.trails.of[pod.ID].Kept != "")
	})
	a.warn(&a.podWarnings, warnings)
	return nil
}

// followIntent is given the zero pod if the node has none of that id.
func (a *agent) followIntent(ctx context.Context, id types.PodID, pod pods.Status, entry kv.Entry, from cluster.ID) (warning string, err error) {
	m, unreadable := parseIntent(id, entry)
	if unreadable != nil {
		return fmt.Sprintf("%s is unreadable, so its pod stays as it is: %v", a.client.Prefix().Arg(entry.Key), unreadable), nil
	}
	if disturbs(pod, m) {
		if kept, err := a.keeps(ctx, pod, entry); kept {
			return keptWarning(id), err
		}
	}
	if pod.ID == "" || pod.Removing {
		if err := a.announce(ctx, m, entry); err != nil {
			return "", err
		}
	}
	a.runner.Ensure(m, from)
	if t := a.trails.of[id]; t != t.following(entry) {
		a.trails.of[id] = t.following(entry)
		a.publishing.request()
	}
	return a.distrust(m), nil
}

// podOf returns the pod that a key in one of the node's folders is about. P2's
// UUID pods and the web interface's folder keys are not the agent's.
func podOf(folder, key string) (types.PodID, bool) {
	id := types.PodID(strings.TrimPrefix(key, folder))
	return id, !keys.IsFolder(key) && !manifest.IsUUID(id)
}

func parseIntent(id types.PodID, entry kv.Entry) (*manifest.Manifest, error) {
	m, err := manifest.Parse(entry.Value)
	if err == nil && m.ID != id {
		return nil, fmt.Errorf("the manifest's id is %s; make it agree with the key", m.ID)
	}
	return m, err
}

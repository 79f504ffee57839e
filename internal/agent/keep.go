package agent

import (
	"context"
	"crypto/rand"
	"fmt"
	"time"

	"github.com/dsfarm/dsfarm/internal/agent/pods"
	"github.com/dsfarm/dsfarm/internal/spec/manifest"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/internal/store/nodeinfo"
	"github.com/dsfarm/dsfarm/pkg/labels"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// disturbs reports whether following a manifest would end what a pod runs, or is starting.
func disturbs(pod pods.Status, m *manifest.Manifest) bool {
	switch {
	case pod.Removing || pod.Wanted == m.Revision:
		return false
	case pod.Starting != "":
		return pod.Starting != m.Revision
	case pod.Installed == "":
		return false
	}
	installed, err := manifest.Parse([]byte(pod.Installed))
	return err != nil || installed.Revision != m.Revision
}

func keepable(pod pods.Status) bool { return pod.Installed != "" || pod.Starting != "" }

// keeps decides whether a pod stays as it is, in spite of an intent that is absent
// or would disturb it. The report is read after the intent, so that a restore which
// brought the one has also brought the other.
func (a *agent) keeps(ctx context.Context, pod pods.Status, entry kv.Entry) (bool, error) {
	if !keepable(pod) || a.accepting {
		return false, nil
	}
	report, err := a.client.Get(ctx, keys.Healths.Pod(a.cfg.Node, pod.ID))
	if err != nil {
		return true, err
	}
	t := a.trails.of[pod.ID].seeing(report)
	a.trails.of[pod.ID] = t
	if !t.wentBack(entry) {
		return false, nil
	}
	podLabels, err := a.client.Get(ctx, keys.PodLabels.Pod(a.cfg.Node, pod.ID))
	if err != nil || released(podLabels, t.Kept) {
		return err != nil, err
	}
	if t.Kept == "" {
		t.Kept = nodeinfo.Keeping(rand.Text())
		a.trails.of[pod.ID] = t
		a.publishing.request()
	}
	return true, nil
}

// announce stores a new pod's first report before anything of it runs, so that no restore
// can come between the two. Without a report, a lost intent would pass for a removal.
func (a *agent) announce(ctx context.Context, m *manifest.Manifest, intent kv.Entry) error {
	report := podReports{node: a.cfg.Node}.health(pods.NewStatus(m), nil, time.Now())
	writes, err := a.client.Txn(ctx, a.fence(), kv.Unchanged(intent.Key, intent.ModifyIndex),
		kv.Op{Verb: kv.Set, Key: keys.Healths.Pod(a.cfg.Node, m.ID), Value: report})
	for _, write := range writes {
		a.trails.of[m.ID] = trail{}.reported(write.Entry)
	}
	return err
}

// released reports whether a farm has told the agent to follow the store after all.
func released(podLabels kv.Entry, kept nodeinfo.Keeping) bool {
	set, _ := labels.ParseSet(podLabels.Value) // what cannot be read releases nothing
	return kept != "" && set[keys.RecoverLabel] == string(kept)
}

func keptWarning(id types.PodID) string {
	return fmt.Sprintf("pod %s stays as it is, because Consul has lost or replaced its keys, as in a restore or an import; "+
		"apply the newer specs again, or accept what Consul now says with: dsfarm recover", id)
}

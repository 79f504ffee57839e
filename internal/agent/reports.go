package agent

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"time"

	"github.com/dsfarm/dsfarm/internal/agent/pods"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/internal/store/nodeinfo"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// healthYears is how far ahead a health report expires. As with P2's, it is the
// session that says whether the node still stands behind it.
const healthYears = 100

// podReports is what Consul holds about a node's pods.
type podReports struct {
	node               types.NodeName
	healths, realities []kv.Entry
	trails             map[types.PodID]trail
}

// corrections returns the writes that make the reports describe running, in
// groups, one a pod, that must each commit together.
func (r podReports) corrections(running []pods.Status, now time.Time) [][]kv.Op {
	healths := byPod(keys.Healths.Folder(r.node), r.healths)
	realities := byPod(keys.Realities.Folder(r.node), r.realities)
	ops := map[types.PodID][]kv.Op{}
	put := func(tree keys.Tree, id types.PodID, stored kv.Entry, value []byte) {
		if !bytes.Equal(value, stored.Value) {
			ops[id] = append(ops[id], kv.Put(tree.Pod(r.node, id), stored.ModifyIndex, value))
		}
	}
	for _, pod := range running {
		put(keys.Healths, pod.ID, healths[pod.ID], r.health(pod, healths[pod.ID].Value, now))
		delete(healths, pod.ID)
		if pod.Installed != "" {
			put(keys.Realities, pod.ID, realities[pod.ID], []byte(pod.Installed))
			delete(realities, pod.ID)
		}
	}
	for _, leftOver := range []map[types.PodID]kv.Entry{healths, realities} {
		for id, entry := range leftOver {
			ops[id] = append(ops[id], kv.Remove(entry.Key, entry.ModifyIndex))
		}
	}
	var groups [][]kv.Op
	for _, id := range slices.Sorted(maps.Keys(ops)) {
		groups = append(groups, ops[id])
	}
	return groups
}

// health returns a pod's report: the stored one, if only its time would change. So
// a report's time says since when it has been true. Asking for a turn changes
// nothing of a pod's health, so it leaves that time and Steady as they are.
func (r podReports) health(pod pods.Status, stored []byte, now time.Time) []byte {
	t := r.trails[pod.ID]
	at := func(when time.Time, steady int, asks nodeinfo.Turn) []byte {
		value, _ := json.Marshal(nodeinfo.Health{ // fails only on a stored time that is out of range
			ID: pod.ID, Node: r.node, Service: pod.ID, Status: pod.Health,
			Time: when, Expires: when.AddDate(healthYears, 0, 0),
			Revision: pod.HealthRevision, Restarts: pod.Restarts, Message: pod.Message,
			Steady: steady, Kept: t.Kept, Asks: asks, NoProcess: pod.NoProcess,
			Suspended: pod.Suspended, Restarted: pod.Restarted,
		})
		return value
	}
	// A trail takes an earlier time for a report from the past, so a clock that is
	// set back must not give one.
	next := now.UTC()
	if !next.After(t.ReportTime) {
		next = t.ReportTime.Add(time.Nanosecond)
	}
	var old nodeinfo.Health
	switch {
	case json.Unmarshal(stored, &old) != nil || !bytes.Equal(at(old.Time, old.Steady, old.Asks), stored):
		return at(next, 0, pod.Asks)
	case owesSteady(old, pod, t) && now.Sub(old.Time) >= t.MinReady:
		return at(next, int(t.MinReady/time.Second), pod.Asks)
	default:
		return at(old.Time, old.Steady, pod.Asks)
	}
}

// owesSteady reports whether a farm waits to hear that a report has held for min_ready.
func owesSteady(report nodeinfo.Health, pod pods.Status, t trail) bool {
	return report.Status == nodeinfo.Passing && report.Revision == pod.Wanted && time.Duration(report.Steady)*time.Second < t.MinReady
}

func byPod(folder string, entries []kv.Entry) map[types.PodID]kv.Entry {
	found := make(map[types.PodID]kv.Entry, len(entries))
	for _, entry := range entries {
		if id, ok := podOf(folder, entry.Key); ok {
			found[id] = entry
		}
	}
	return found
}

package agent

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/dsfarm/dsfarm/internal/agent/pods"
	"github.com/dsfarm/dsfarm/internal/consul"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/internal/store/nodeinfo"
	"github.com/dsfarm/dsfarm/internal/store/status"
	"github.com/dsfarm/dsfarm/pkg/types"
)

func (a *agent) publishWithLock(ctx context.Context) error { return a.publish(ctx, a.fence()) }

// publish makes the node's reports in Consul true, and writes only what is not.
// Each transaction carries the check that fence is.
func (a *agent) publish(ctx context.Context, fence kv.Op) error {
	err := a.publishRecord(ctx, fence)
	if err == nil || errors.Is(err, consul.ErrDenied) {
		err = errors.Join(err, a.publishPods(ctx, fence))
	}
	return err
}

// goodbyeTimeout bounds the last write of an agent that is stopping.
const goodbyeTimeout = 2 * time.Second

// sayGoodbye tells the farms that a node which may be forgotten is going on
// purpose, so that it does not count toward nodes_down.
func (a *agent) sayGoodbye(ctx context.Context) {
	if a.cfg.ForgetAfter == 0 || a.state.Session == "" {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), goodbyeTimeout)
	defer cancel()
	a.leaving = true
	a.faults.note("say goodbye", a.publishRecord(ctx, a.fence()))
}

func (a *agent) publishRecord(ctx context.Context, fence kv.Op) error {
	// Not a consistent read: the write is a check-and-set.
	entry, _, err := a.client.Watch(ctx, keys.Nodes.Node(a.cfg.Node), consul.Wait{})
	if err != nil {
		return err
	}
	if !entry.Exists() {
		a.labelling.request()
	} else if a.newRoot {
		a.services.Sweep() // An earlier root of this node may have left some.
	}
	a.newRoot, a.unwatched.record = false, checksOf(entry)
	stored, record := decodeRecord(entry), a.currentRecord()
	a.noteRecord(stored)
	record.Registered = stored.Registered
	if record.Registered.IsZero() {
		record.Registered = time.Now().UTC()
		a.following.request()
	}
	a.state.Conditions = record.Conditions
	a.saveState()
	value := status.Encode(record)
	if bytes.Equal(value, entry.Value) {
		return nil
	}
	err = a.commit(ctx, []kv.Op{fence, kv.Put(entry.Key, entry.ModifyIndex, value)}, changeEvents(stored, record)...)
	if err == nil {
		a.noteRecord(record)
		a.publishing.request() // to learn its index
	}
	return err
}

// decodeRecord reads a record that is absent, or is not one, as empty.
func decodeRecord(entry kv.Entry) nodeinfo.Node {
	var record nodeinfo.Node
	if json.Unmarshal(entry.Value, &record) != nil {
		return nodeinfo.Node{}
	}
	return record
}

func (a *agent) currentRecord() nodeinfo.Node {
	facts, conditions := a.machine.current()
	enforced, why := a.runner.LimitsEnforced()
	var limits []string
	if !enforced {
		limits = []string{"cgroup limits are not enforced: " + why}
	}
	var ofPods []string
	for _, pod := range a.runner.Pods() {
		if pod.Warning != "" {
			ofPods = append(ofPods, pod.Warning)
		}
	}
	published, ofLabels := a.publishedLabels(facts.Capacity)
	trusted, ofKeyring := a.describeKeyring()
	return nodeinfo.Node{
		Conditions:     conditions,
		Capacity:       facts.Capacity,
		LimitsEnforced: enforced,
		Addresses:      facts.Addresses,
		Address:        facts.Address,
		Arch:           string(pods.Arch),
		MachineID:      facts.MachineID,
		BootID:         facts.BootID,
		Kernel:         facts.Kernel,
		OS:             facts.OS,
		AgentVersion:   a.cfg.Version,
		Published:      published,
		Features:       a.runner.Features(),
		Keyring:        trusted,
		ForgetAfter:    int(math.Ceil(a.cfg.ForgetAfter.Seconds())),
		SessionTTL:     int(a.client.SessionTTL().Seconds()),
		Suspensions:    a.runner.Suspensions(),
		Goodbye:        a.leaving,
		Warnings:       limitWarnings(slices.Concat(limits, a.runner.DriverFaults(), ofKeyring, facts.Warnings, a.labelWarnings, ofLabels, a.orderWarnings, a.podWarnings, ofPods, a.services.Warnings())),
	}
}

func (a *agent) publishPods(ctx context.Context, fence kv.Op) error {
	stored := podReports{node: a.cfg.Node}
	var err error
	stored.healths, _, err = a.client.Entries(ctx, keys.Healths.Folder(a.cfg.Node), consul.Wait{})
	if err != nil {
		return err
	}
	stored.realities, _, err = a.client.Entries(ctx, keys.Realities.Folder(a.cfg.Node), consul.Wait{})
	if err != nil {
		return err
	}
	running, reports := a.runner.Pods(), byPod(keys.Healths.Folder(a.cfg.Node), stored.healths)
	a.judgeReports(running, reports)
	stored.trails = a.trails.of
	var written []kv.Write
	for groups := stored.corrections(running, time.Now()); len(groups) > 0; {
		var batch kv.Batch
		batch.Add(fence)
		batch.Add(groups[0]...) // one pod always fits: a manifest is at most half a transaction
		groups = groups[1:]
		for len(groups) > 0 && batch.Add(groups[0]...) {
			groups = groups[1:]
		}
		writes, err := a.client.Txn(ctx, batch.Ops()...)
		if err != nil {
			return err
		}
		written = append(written, writes...)
		for _, write := range writes {
			if id, _ := podOf(keys.Healths.Folder(a.cfg.Node), write.Key); keys.Healths.Holds(write.Key) {
				reports[id] = write.Entry
			}
		}
	}
	a.unwatched.reports = checksAfter(slices.Concat(stored.healths, stored.realities), written)
	a.noteReports(running, reports)
	return nil
}

// judgeReports notes, before they are written over, the reports that are not as the
// agent left them.
func (a *agent) judgeReports(running []pods.Status, reports map[types.PodID]kv.Entry) {
	a.trails.keepOnly(running)
	for id, t := range a.trails.of {
		if seen := t.seeing(reports[id]); seen != t {
			a.trails.of[id] = seen
			a.following.request()
		}
	}
	if slices.ContainsFunc(running, func(pod pods.Status) bool { return a.trails.of[pod.ID].Doubt != noDoubt }) {
		a.saveTrails()
	}
}

// noteReports remembers the reports as they are now stored, and when the next is due.
func (a *agent) noteReports(running []pods.Status, reports map[types.PodID]kv.Entry) {
	next := time.Hour
	for _, pod := range running {
		if pod.Removing {
			continue
		}
		t := a.trails.of[pod.ID].reported(reports[pod.ID])
		a.trails.of[pod.ID] = t
		var health nodeinfo.Health
		if json.Unmarshal(reports[pod.ID].Value, &health) == nil && owesSteady(health, pod, t) {
			next = min(next, time.Until(health.Time.Add(t.MinReady)))
		}
	}
	a.steadyTimer.Reset(next)
	a.saveTrails()
}

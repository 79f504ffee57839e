package agent

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/dsfarm/dsfarm/internal/consul"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/internal/store/nodeinfo"
	"github.com/dsfarm/dsfarm/internal/store/status"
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

func (a *agent) publishRecord(ctx context.Context, fence kv.Op) error {
	// Not a consistent read: the write is a check-and-set.
	entry, _, err := a.client.Watch(ctx, keys.Nodes.Node(a.cfg.Node), consul.Wait{})
	if err != nil {
		return err
	}
	if !entry.Exists() {
		a.labelling.request()
	}
	stored, record := decodeRecord(entry), a.currentRecord()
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
	return a.commit(ctx, []kv.Op{fence, kv.Put(entry.Key, entry.ModifyIndex, value)}, changeEvents(stored, record)...)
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
	return nodeinfo.Node{
		Conditions:     conditions,
		Capacity:       facts.Capacity,
		LimitsEnforced: enforced,
		Addresses:      facts.Addresses,
		MachineID:      facts.MachineID,
		BootID:         facts.BootID,
		Kernel:         facts.Kernel,
		OS:             facts.OS,
		AgentVersion:   a.cfg.Version,
		Features:       a.runner.Features(),
		Warnings:       limitWarnings(slices.Concat(limits, facts.Warnings, a.labelWarnings, a.podWarnings)),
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
	for groups := stored.corrections(a.runner.Pods(), time.Now()); len(groups) > 0; {
		var batch kv.Batch
		batch.Add(fence)
		batch.Add(groups[0]...) // one pod always fits: a manifest is at most half a transaction
		groups = groups[1:]
		for len(groups) > 0 && batch.Add(groups[0]...) {
			groups = groups[1:]
		}
		if _, err := a.client.Txn(ctx, batch.Ops()...); err != nil {
			return err
		}
	}
	return nil
}

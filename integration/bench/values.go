package main

import (
	"encoding/json"
	"fmt"
	"iter"
	"maps"
	"time"

	"github.com/dsfarm/dsfarm/internal/agent/host"
	"github.com/dsfarm/dsfarm/internal/agent/pods"
	"github.com/dsfarm/dsfarm/internal/agent/selflabel"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/internal/store/nodeinfo"
	"github.com/dsfarm/dsfarm/internal/store/status"
	"github.com/dsfarm/dsfarm/pkg/labels"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// This file writes what an operator, an agent and a farm would, byte for byte.

func put(key string, value []byte) kv.Op { return kv.Op{Verb: kv.Set, Key: key, Value: value} }

func compact[T any](value T) []byte {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err) // only a type that JSON cannot hold fails
	}
	return data
}

// label writes a node's own labels, and some more.
func (n *node) label(more labels.Set) kv.Op {
	all := maps.Clone(n.labels)
	maps.Copy(all, more)
	return put(keys.NodeLabels.Node(n.name), compact(all))
}

// register writes a node's record, its alive key and its labels.
func (n *node) register(session kv.Session) []kv.Op {
	now := time.Now().UTC()
	plenty := host.Supply{Free: 400 << 30, Total: 500 << 30}
	machine := selflabel.Machine{Arch: "amd64", AgentVersion: "dev", Capacity: nodeinfo.Capacity{MilliCPUs: 16000, MemoryBytes: 64 << 30}}
	record := nodeinfo.Node{
		Conditions:     host.Conditions{}.Next(host.DefaultThresholds(), host.Disk{Bytes: plenty, Inodes: plenty}, host.Obstacle{}, now).List,
		Capacity:       machine.Capacity,
		LimitsEnforced: true,
		Addresses:      []string{fmt.Sprintf("fd00::%s:%s", n.id[:4], n.id[4:8])},
		MachineID:      n.id,
		BootID:         n.id[16:] + n.id[:16],
		Kernel:         "6.1.0-28-amd64",
		OS:             "debian 12.8",
		AgentVersion:   machine.AgentVersion,
		Arch:           machine.Arch,
		Published:      selflabel.Publish(machine, selflabel.Known{}, 0),
		Features:       append([]types.Feature{nodeinfo.FeatureExec, nodeinfo.FeatureHoist}, pods.CommonFeatures...),
		Registered:     now,
	}
	holder := status.Encode(map[string]string{"host": string(n.name), "root": "/var/lib/dsfarm", "root_id": n.id})
	more := labels.Set{}
	if n.without != "" {
		more["without"] = string(n.without)
	}
	return []kv.Op{
		put(keys.Nodes.Node(n.name), status.Encode(record)),
		{Verb: kv.Lock, Key: keys.Alives.Node(n.name), Value: holder, Session: session},
		n.label(more),
	}
}

// schedule writes a pod's intent and its owner label.
func (p pod) schedule() []kv.Op {
	owner := labels.Set{keys.DaemonSetLabel: string(p.set.ref.ID)}
	return []kv.Op{put(p.key(keys.Intents), p.given().intent), put(p.key(keys.PodLabels), compact(owner))}
}

// report writes that a pod runs its intent and is healthy. It vouches for min_ready at
// once, where an agent would write again; the farm still waits that long.
func (p pod) report() []kv.Op {
	now, manifest := time.Now().UTC(), p.set.manifest
	health := nodeinfo.Health{
		ID: manifest.ID, Node: p.node.name, Service: manifest.ID, Status: nodeinfo.Passing,
		Time: now, Expires: now.AddDate(100, 0, 0), Revision: p.given().revision, Steady: 1,
	}
	return []kv.Op{put(p.key(keys.Healths), compact(health)), put(p.key(keys.Realities), p.given().intent)}
}

func (s *set) apply() kv.Op { return put(keys.Spec(s.ref), s.spec) }

// contents yields the writes of a fleet whose sets are all placed and healthy.
func (w *world) contents(session kv.Session) iter.Seq[[]kv.Op] {
	return func(yield func([]kv.Op) bool) {
		for _, n := range w.nodes {
			if !yield(n.register(session)) {
				return
			}
		}
		for _, s := range w.sets {
			if !yield([]kv.Op{s.apply()}) {
				return
			}
			for _, p := range w.pods(s) {
				if !yield(p.schedule()) || !yield(p.report()) {
					return
				}
			}
		}
	}
}

// each yields one group of writes for each pod.
func each(pods []pod, writes func(pod) []kv.Op) iter.Seq[[]kv.Op] {
	return func(yield func([]kv.Op) bool) {
		for _, p := range pods {
			if !yield(writes(p)) {
				return
			}
		}
	}
}

package fit

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/dsfarm/dsfarm/internal/base/words"
	"github.com/dsfarm/dsfarm/internal/fleet"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/internal/store/status"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// claimed is what some pods of a node claim. It has the form of the value
// of dsfarm/claims/<node>.
type claimed map[types.PodID]types.Claims

func storedClaims(node *fleet.Node) claimed {
	stored := claimed{}
	if node.Claims != nil && json.Unmarshal(node.Claims.Value, &stored) != nil {
		return claimed{} // the intents say the same, and the next write mends the key
	}
	return stored
}

// claimsBeside adds up the pods of a node, other than one. Intents and the
// claims key reach the view at different moments, so it believes the newer.
func claimsBeside(node *fleet.Node, own types.PodID) claimed {
	stored, all := storedClaims(node), claimed{}
	for _, pod := range node.Pods {
		_, owned := pod.Owner()
		claims, listed := stored[pod.ID]
		switch {
		case pod.ID == own || pod.Intent == nil && !owned:
			continue
		case pod.Intent == nil || pod.Intent == fleet.Unreadable:
			// The intent is about to be repaired, and the pod is still running.
			if !listed && pod.Reality != nil {
				claims = pod.Reality.Claims
			}
		case !listed || pod.IntentIndex >= node.Claims.ModifyIndex:
			claims = pod.Intent.Claims
		}
		if !claims.IsZero() {
			all[pod.ID] = claims
		}
	}
	return all
}

// room returns a gate if a node has no room for more claims. A node with
// no record has no capacity to run out of.
func (c claimed) room(node *fleet.Node, want types.Claims) *Gate {
	var cpus, memory int64
	for _, claims := range c {
		cpus, memory = cpus+claims.MilliCPUs, memory+claims.MemoryBytes
	}
	const fix = "Lower the manifest's claim, or free the node"
	if record := node.Record; record != nil {
		if have := record.Capacity.MilliCPUs; have > 0 && want.MilliCPUs > max(0, have-cpus) {
			return &Gate{Reason: status.InsufficientCPU, Detail: fmt.Sprintf("the pod needs %s CPUs, and %s of the node's %s are free. %s",
				words.Cores(want.MilliCPUs), words.Cores(max(0, have-cpus)), words.Cores(have), fix)}
		}
		if have := record.Capacity.MemoryBytes; have > 0 && want.MemoryBytes > max(0, have-memory) {
			return &Gate{Reason: status.InsufficientMemory, Detail: fmt.Sprintf("the pod needs %s of memory, and %s of the node's %s is free. %s",
				words.Bytes(want.MemoryBytes), words.Bytes(max(0, have-memory)), words.Bytes(have), fix)}
		}
	}
	for _, port := range want.Ports {
		for _, id := range slices.Sorted(maps.Keys(c)) {
			if slices.Contains(c[id].Ports, port) {
				return &Gate{Reason: status.PortConflict, Detail: fmt.Sprintf("pod %s claims port %d here. Move one of the two to another port", id, port)}
			}
		}
	}
	return nil
}

// growth returns the part of new claims that needs a fit check, given old ones.
func growth(old, want types.Claims) types.Claims {
	want.Ports = slices.DeleteFunc(slices.Clone(want.Ports), func(port int) bool { return slices.Contains(old.Ports, port) })
	if want.MilliCPUs <= old.MilliCPUs {
		want.MilliCPUs = 0
	}
	if want.MemoryBytes <= old.MemoryBytes {
		want.MemoryBytes = 0
	}
	return want
}

// maxOrphanChecks keeps a step within one transaction. Further orphans stay in
// the key, where they count for nothing.
const maxOrphanChecks = 16

// ClaimOps returns the check-and-set that keeps dsfarm/claims/<node> true when
// a pod comes to claim this. It stops two farms that plan at once from
// both giving away a node's last port.
func ClaimOps(node *fleet.Node, own types.PodID, claims types.Claims) []kv.Op {
	if node.Claims == nil && (node.Record == nil || claims.IsZero()) {
		return nil
	}
	stored := storedClaims(node)
	if _, listed := stored[own]; !listed && claims.IsZero() {
		return nil
	}
	next := claimsBeside(node, own)
	var ops []kv.Op
	for _, id := range slices.Sorted(maps.Keys(stored)) {
		if _, kept := next[id]; kept || id == own || types.CheckName(id) != nil {
			continue
		}
		// The pod may be one that the view has not heard of yet.
		if len(ops) < maxOrphanChecks {
			ops = append(ops, kv.Unchanged(keys.Intents.Pod(node.Name, id), node.Pod(id).IntentIndex))
		} else {
			next[id] = stored[id]
		}
	}
	if !claims.IsZero() {
		next[own] = claims
	}
	entry := kv.Entry{Key: keys.Claims.Node(node.Name)}
	if node.Claims != nil {
		entry = *node.Claims
	}
	if len(next) == 0 {
		return append(ops, kv.Unchanged(entry.Key, entry.ModifyIndex), kv.Remove(entry.Key, entry.ModifyIndex))
	}
	value, _ := json.Marshal(next) // numbers always encode
	return append(ops, kv.Replace(entry, value))
}

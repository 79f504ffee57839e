package reference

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

// ledger is what the other pods of a node claim. It has the form of the value
// of dsfarm/claims/<node>.
type ledger map[types.PodID]types.Claims

func storedClaims(node *fleet.Node) ledger {
	stored := ledger{}
	if node.Claims != nil && json.Unmarshal(node.Claims.Value, &stored) != nil {
		return ledger{} // the intents say the same, and the next write mends the key
	}
	return stored
}

// ledgerOf adds up the pods of a node, other than the set's own. Intents and the
// claims key reach the view at different moments, so it believes the newer.
func (r *round) ledgerOf(s *spot) ledger {
	stored, all := storedClaims(s.node), ledger{}
	for _, pod := range s.node.Pods {
		_, owned := pod.Owner()
		claims, listed := stored[pod.ID]
		switch {
		case pod.ID == r.pod || pod.Intent == nil && !owned:
			continue
		case pod.Intent == nil || pod.Intent == fleet.Unreadable:
			// The intent is about to be repaired, and the pod is still running.
			if !listed && pod.Reality != nil {
				claims = pod.Reality.Claims
			}
		case !listed || pod.IntentIndex >= s.node.Claims.ModifyIndex:
			claims = pod.Intent.Claims
		}
		if !claims.IsZero() {
			all[pod.ID] = claims
		}
	}
	return all
}

// fit returns a closed gate if a node has no room for more claims. A node with
// no record has no capacity to run out of.
func (l ledger) fit(node *fleet.Node, want types.Claims) gate {
	var cpus, memory int64
	for _, claims := range l {
		cpus, memory = cpus+claims.MilliCPUs, memory+claims.MemoryBytes
	}
	const fix = "Lower the manifest's claim, or free the node"
	if record := node.Record; record != nil {
		if have := record.Capacity.MilliCPUs; have > 0 && want.MilliCPUs > max(0, have-cpus) {
			return gate{status.InsufficientCPU, fmt.Sprintf("the pod needs %s CPUs, and %s of the node's %s are free. %s",
				words.Cores(want.MilliCPUs), words.Cores(max(0, have-cpus)), words.Cores(have), fix)}
		}
		if have := record.Capacity.MemoryBytes; have > 0 && want.MemoryBytes > max(0, have-memory) {
			return gate{status.InsufficientMemory, fmt.Sprintf("the pod needs %s of memory, and %s of the node's %s is free. %s",
				words.Bytes(want.MemoryBytes), words.Bytes(max(0, have-memory)), words.Bytes(have), fix)}
		}
	}
	for _, port := range want.Ports {
		for _, id := range slices.Sorted(maps.Keys(l)) {
			if slices.Contains(l[id].Ports, port) {
				return gate{status.PortConflict, fmt.Sprintf("pod %s claims port %d here. Move one of the two to another port", id, port)}
			}
		}
	}
	return gate{}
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

// claimOps returns the check-and-set that keeps dsfarm/claims/<node> true when
// the set's pod comes to claim this. It stops two farms that plan at once from
// both giving away a node's last port.
func (r *round) claimOps(s *spot, claims types.Claims) []kv.Op {
	if s.node.Claims == nil && (s.node.Record == nil || claims.IsZero()) {
		return nil
	}
	stored := storedClaims(s.node)
	if _, listed := stored[r.pod]; !listed && claims.IsZero() {
		return nil
	}
	next := r.ledgerOf(s)
	var ops []kv.Op
	for _, id := range slices.Sorted(maps.Keys(stored)) {
		if _, kept := next[id]; kept || id == r.pod || types.CheckName(id) != nil {
			continue
		}
		// The pod may be one that the view has not heard of yet.
		if len(ops) < maxOrphanChecks {
			ops = append(ops, kv.Unchanged(keys.Intents.Pod(s.node.Name, id), s.node.Pod(id).IntentIndex))
		} else {
			next[id] = stored[id]
		}
	}
	if !claims.IsZero() {
		next[r.pod] = claims
	}
	entry := kv.Entry{Key: keys.Claims.Node(s.node.Name)}
	if s.node.Claims != nil {
		entry = *s.node.Claims
	}
	if len(next) == 0 {
		return append(ops, kv.Unchanged(entry.Key, entry.ModifyIndex), kv.Remove(entry.Key, entry.ModifyIndex))
	}
	value, _ := json.Marshal(next) // numbers always encode
	return append(ops, kv.Replace(entry, value))
}

package upkeep

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/dsfarm/dsfarm/internal/base/pace"
	"github.com/dsfarm/dsfarm/internal/fleet"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// forgottenBytes bounds keys.Forgotten, at about 4,000 names.
const forgottenBytes = 100 << 10

// Ended returns the nodes that have been down for their agent's --forget-after, in no
// order. next is when another will have been.
func Ended(state *fleet.State, now time.Time) (ended []*fleet.Node, next time.Time) {
	for name := range state.MarkedDown() {
		node := state.Node(name)
		if _, down := DownFor(node, now); !down || node.Record == nil || node.Record.ForgetAfter <= 0 {
			continue
		}
		if due := node.DownSince.Add(time.Duration(node.Record.ForgetAfter) * time.Second); !now.Before(due) {
			ended = append(ended, node)
		} else {
			next = pace.Earliest(next, due)
		}
	}
	return ended, next
}

// Forget returns the operations that delete every key of a node. They fail if its
// agent has come back.
func Forget(node *fleet.Node) []kv.Op {
	ops := []kv.Op{kv.Unchanged(keys.Alives.Node(node.Name), node.AliveIndex)}
	for _, tree := range []keys.Tree{keys.NodeLabels, keys.Nodes, keys.Alives, keys.Downs, keys.Claims, keys.Taints} {
		ops = append(ops, kv.Op{Verb: kv.Delete, Key: tree.Node(node.Name)})
	}
	for _, tree := range []keys.Tree{keys.Intents, keys.PodLabels, keys.Realities, keys.Healths, keys.Taints, keys.NodesEvents} {
		ops = append(ops, kv.Op{Verb: kv.DeleteTree, Key: tree.Folder(node.Name)})
	}
	for _, pod := range node.Pods {
		if pod.ReportedByP2() {
			ops = append(ops, kv.Op{Verb: kv.Delete, Key: keys.P2Health(node.Name, pod.ID)})
		}
	}
	return ops
}

// NoteForgotten returns the write that adds nodes to the list of those deleted lately,
// and takes others off it. If one of them returns, the list tells its missing keys
// from those of a store that went back.
func NoteForgotten(list kv.Entry, added, dropped []types.NodeName) kv.Op {
	stale := types.NewNodeSet(slices.Concat(added, dropped)...)
	names := append(slices.DeleteFunc(fleet.DecodeForgotten(list), stale.Has), added...)
	first := len(names)
	for room := forgottenBytes; first > 0 && room > len(names[first-1]); first-- {
		room -= len(names[first-1]) + len(`"",`)
	}
	if first == len(names) {
		return kv.Remove(keys.Forgotten, list.ModifyIndex)
	}
	value, _ := json.Marshal(names[first:]) // strings always encode
	return kv.Replace(list, value)
}

// Rejoined returns the forgotten nodes that are back, and keep no pod.
func Rejoined(state *fleet.State) (back []types.NodeName) {
	for name := range state.Forgotten() {
		if state.Node(name).Alive && !state.Rewound().Has(name) {
			back = append(back, name)
		}
	}
	return back
}

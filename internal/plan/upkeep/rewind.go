package upkeep

import (
	"fmt"
	"maps"
	"slices"

	"github.com/dsfarm/dsfarm/internal/base/words"
	"github.com/dsfarm/dsfarm/internal/fleet"
	"github.com/dsfarm/dsfarm/internal/store/alertbook"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/internal/store/nodeinfo"
	"github.com/dsfarm/dsfarm/pkg/alerting"
	"github.com/dsfarm/dsfarm/pkg/labels"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// Kept is a pod that its agent leaves as it is, because the store has gone back.
type Kept struct {
	Node *fleet.Node
	Pod  *fleet.Pod
	// Set owns the pod or is about to. It has no ID if the store knows of none that does.
	Set types.SetRef
}

// Name returns the pod's set, or says that it has none.
func (k Kept) Name() string {
	if k.Set.ID == "" {
		return "pod " + string(k.Pod.ID) + " (no set wants it)"
	}
	return k.Set.String()
}

// KeptPods returns the kept pods of live nodes, by node and id.
func KeptPods(state *fleet.State) (kept []Kept) {
	for _, name := range state.Rewound().Sorted() {
		node := state.Node(name)
		for _, pod := range node.Pods {
			if node.Keeps(pod) {
				kept = append(kept, Kept{Node: node, Pod: pod, Set: claimant(state, node, pod)})
			}
		}
	}
	return kept
}

func claimant(state *fleet.State, node *fleet.Node, pod *fleet.Pod) types.SetRef {
	if owner, owned := pod.Owner(); owned {
		return owner
	}
	for _, set := range state.SetsWithPod(pod.ID) {
		if node.SelectedBy(set.Spec) && (set.Controller == nil || state.OwnedCount(set.Ref) < set.Controller.Replicas) {
			return set.Ref
		}
	}
	return types.SetRef{}
}

// StoreRewound returns the cause for that alert, if there is one. A node that was
// deleted on purpose is none.
func StoreRewound(state *fleet.State, prefix keys.Prefix) []alertbook.Condition {
	nodes, sets := types.NodeSet{}, map[string]bool{}
	for _, k := range KeptPods(state) {
		if !state.Forgotten().Has(k.Node.Name) {
			nodes.Add(k.Node.Name)
			sets[k.Name()] = true
		}
	}
	if len(nodes) == 0 {
		return nil
	}
	names := slices.Sorted(maps.Keys(sets))
	const mostNamed = 100
	return []alertbook.Condition{{
		Name:    alertbook.StoreRewound,
		Nodes:   alertbook.AllOrNone(nodes.Sorted()),
		Summary: fmt.Sprintf("Consul has gone back to an earlier state, and differs from what runs on %s: %s", words.Count(len(nodes), "node"), words.Some(names)),
		Description: "A snapshot was restored, or keys were deleted or imported. The nodes keep their pods as they are. " +
			"To keep them, apply the newer specs and labels again. To go back, so that revisions change within the budget and pods that no set wants stop, " +
			fmt.Sprintf("run: consul kv put %s %s", prefix.Arg(keys.Recovery), fleet.Yes),
		Details: map[string]string{"sets": words.First(names, mostNamed), "nodes": words.Some(nodes.Sorted())},
		Remedies: []alerting.Remedy{
			{Purpose: "see what going back would change", Command: prefix.Command("recover", "--dry-run")},
			{Purpose: "go back, which stops the pods that no set wants", Command: prefix.Command("recover")},
		},
	}}
}

// Release returns the writes that have agents give up the kept pods that no set wants,
// and that clear up afterwards. Each group must commit together.
//
// That takes an operator's word, unless the node was deleted on purpose, and has labels
// again by which every set has been able to judge it.
func Release(state *fleet.State) (groups [][]kv.Op) {
	for _, name := range state.Rewound().Sorted() {
		node := state.Node(name)
		judged := state.Forgotten().Has(name) && node.Readable()
		for _, pod := range node.Pods {
			unwanted := node.Keeps(pod) && claimant(state, node, pod).ID == "" && node.LabelsErr == nil && !awaited(state, node, pod)
			var due nodeinfo.Keeping
			if unwanted && (state.Recovering() || judged && len(state.InvalidSets(pod.ID)) == 0) {
				due = pod.Keeping()
			}
			if due == pod.Released() || pod.Labels != nil && pod.Labels.Err != nil {
				continue
			}
			groups = append(groups, []kv.Op{kv.Unchanged(keys.Intents.Pod(name, pod.ID), pod.IntentIndex), markReleased(name, pod, due)})
		}
	}
	return groups
}

// awaited reports whether some set might want a pod if all of the node's labels were known.
func awaited(state *fleet.State, node *fleet.Node, pod *fleet.Pod) bool {
	return slices.ContainsFunc(state.SetsWithPod(pod.ID), func(set *fleet.Set) bool { return node.Selection(set.Spec).Awaits != "" })
}

func markReleased(node types.NodeName, pod *fleet.Pod, ends nodeinfo.Keeping) kv.Op {
	key, set := keys.PodLabels.Pod(node, pod.ID), labels.Set{}
	if pod.Labels != nil {
		maps.Copy(set, pod.Labels.Set)
	}
	delete(set, keys.RecoverLabel)
	if ends != "" {
		set[keys.RecoverLabel] = string(ends)
	}
	return fleet.PodLabelsOp(key, pod.LabelsIndex, set)
}

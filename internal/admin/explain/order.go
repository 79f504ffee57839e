package explain

import (
	"fmt"

	"github.com/dsfarm/dsfarm/internal/api"
	"github.com/dsfarm/dsfarm/internal/fleet"
	"github.com/dsfarm/dsfarm/internal/plan"
	"github.com/dsfarm/dsfarm/internal/store/keys"
)

// requiresFixes leads to the pod that a node waits for.
func requiresFixes(prefix keys.Prefix, state *fleet.State, set api.Set, v plan.Verdict) (found []Fix) {
	node := state.Node(v.Node)
	var elsewhere []Fix
	for _, provider := range state.SetsWithPod(v.Awaits) {
		if node.SelectedBy(provider.Spec) {
			found = append(found, Fix{Purpose: fmt.Sprintf("see why pod %s is not available", v.Awaits), Command: prefix.Command("explain", provider.Ref.String(), string(v.Node))})
		} else if edits := labelEdits(provider, node); len(edits) > 0 {
			elsewhere = append(elsewhere, Fix{Purpose: fmt.Sprintf("make %s select the node", provider.Ref), Command: labelCommand(prefix, node, edits)})
		}
	}
	if len(found) > 0 {
		return found
	}
	return append(elsewhere,
		Fix{Purpose: "see which set has which pod", Command: prefix.Command("get", "sets")},
		Fix{Purpose: "read the spec, to correct its requires", Command: "consul kv get " + prefix.Arg(keys.Spec(set.SetRef))})
}

// requiredFixes leads to the pods for which one stays.
func requiredFixes(prefix keys.Prefix, node *fleet.Node, set api.Set) (found []Fix) {
	for _, id := range node.Dependents(set.PodID) {
		pod := node.Pod(id)
		switch owner, owned := pod.Owner(); {
		case owned:
			found = append(found, Fix{Purpose: fmt.Sprintf("see why pod %s is still there", id), Command: prefix.Command("explain", owner.String(), string(node.Name))})
		case pod.Labels != nil && pod.Labels.Err != nil:
			found = append(found, Fix{Purpose: fmt.Sprintf("see the labels of pod %s, which cannot be read and may name its owner", id), Command: "consul kv get " + prefix.Arg(keys.PodLabels.Pod(node.Name, id))})
		case pod.Intent != nil:
			found = append(found, Fix{Purpose: fmt.Sprintf("stop pod %s, which no set owns", id), Command: "consul kv delete " + prefix.Arg(keys.Intents.Pod(node.Name, id))})
		}
	}
	return found
}

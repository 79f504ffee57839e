package explain

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dsfarm/dsfarm/internal/api"
	"github.com/dsfarm/dsfarm/internal/fleet"
	"github.com/dsfarm/dsfarm/internal/plan"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/nodeinfo"
	"github.com/dsfarm/dsfarm/internal/store/status"
	"github.com/dsfarm/dsfarm/pkg/alerting"
	"github.com/dsfarm/dsfarm/pkg/labels"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// Fix is a command to paste.
type Fix = alerting.Remedy

// Program starts a command to paste, so that it acts under the same prefix.
func Program(prefix keys.Prefix) string {
	if prefix == "" {
		return "dsfarm"
	}
	return "dsfarm --prefix " + strings.TrimSuffix(string(prefix), "/")
}

// fixes returns what an operator might run next, unless the verdict has a command.
func fixes(prefix keys.Prefix, state *fleet.State, set api.Set, st status.Status, v plan.Verdict) []Fix {
	found := remediesFor(set, v.Node)
	if len(found) > 0 && v.Reason != status.RemovalHeld {
		return found
	}
	if strings.Contains(v.Detail, "consul kv ") && (v.Reason == status.InvalidLabels || v.Reason == status.Tainted || v.Reason == status.Cordoned) {
		return found
	}
	program, node := Program(prefix), state.Node(v.Node)
	add := func(purpose, format string, args ...any) {
		found = append(found, Fix{Purpose: purpose, Command: program + " " + fmt.Sprintf(format, args...)})
	}
	selectIt := func(purpose string) {
		if edits := labelEdits(state.Set(set.SetRef), node); edits != "" {
			add(purpose, "label node/%s %s", v.Node, edits)
		}
	}
	switch {
	case v.Reason == status.Running:
	case v.Reason == status.Rewound:
		add("see what accepting Consul's earlier state would change", "recover --dry-run")
	case state.Freeze(set.SetRef) != nil:
		add("let its pods change again", "unfreeze %s", set.Name)
	case st.State == status.Frozen:
		add("see why the set is frozen", "describe %s", set.Name)
	case st.State == status.Invalid:
		add("see what is wrong with the spec", "describe %s", set.Name)
	case v.Reason == status.NotSelected:
		selectIt("make the set select it")
		if set.Replicas != nil && !set.Disabled && node.SelectedBy(state.Set(set.SetRef).Spec) && node.Pod(set.PodID).Intent == nil {
			add("add a replica, on the first eligible node", "scale %s %d", set.Name, *set.Replicas+1)
		}
	case v.Reason == status.RemovalHeld:
		planned := found
		found = []Fix{}
		selectIt("keep the pod")
		if len(planned) > 0 {
			return append(found, planned...)
		}
		add(fmt.Sprintf("let all %d held pods go", st.Reasons[status.RemovalHeld]), "approve %s %d", set.Name, st.Reasons[status.RemovalHeld])
	case v.Reason == status.Suspended:
		add("end every suspension on the node", "unsuspend node/%s", v.Node)
	case v.Reason == status.MissingValue:
		add("see the node's labels", "describe node/%s", v.Node)
	case v.Reason == status.Requires:
		return requiresFixes(prefix, state, set, v)
	case v.Reason == status.Required:
		selectIt("keep the pod")
		return append(found, requiredFixes(prefix, node, set)...)
	case v.Reason == status.Removing:
		selectIt("keep the pod")
	case v.Reason == status.Contended:
		for _, rival := range state.SetsWithPod(set.PodID) {
			if rival.Ref != set.SetRef && (node.SelectedBy(rival.Spec) || node.Pod(set.PodID).OwnedBy(rival.Ref)) {
				add("see the other set, and then narrow one selector", "describe %s", rival.Ref)
			}
		}
	case v.Reason == status.Waiting && set.Disabled:
		add("let the set act again", "enable %s", set.Name)
	case v.Reason == status.Waiting && st.State == status.Paused && state.Set(set.SetRef).Spec.Rollout.Paused:
		add("go on", "rollout resume %s", set.Name)
	case v.Reason == status.Waiting && st.State == status.Paused:
		add("go on past the canary", "rollout promote %s", set.Name)
	case v.Reason == status.Waiting:
		add("follow the rollout", "rollout status %s", set.Name)
	case v.Reason == status.Starting || v.Reason == status.Unhealthy:
		if node.Alive && node.Has(nodeinfo.FeatureOrders) {
			add("read the pod's output", "logs %s --node=%s", set.Name, v.Node)
		}
		if v.Reason == status.Unhealthy && st.Charged > 0 && st.LastGood != "" && !v.Good {
			add("go back to the last good revision", "rollout undo %s", set.Name)
		}
		add("see the node's pods and events", "describe node/%s", v.Node)
	default:
		add("see the node's conditions and pods", "describe node/%s", v.Node)
	}
	return found
}

// remediesFor returns the farm's remedies for the set's problems that name a node.
func remediesFor(set api.Set, node types.NodeName) []Fix {
	found := []Fix{}
	if !set.Observed {
		return found
	}
	for _, problem := range set.Status.Problems {
		for _, remedy := range problem.Remedies {
			if slices.Contains(problem.Nodes, node) && !strings.Contains(remedy.Command, " explain ") && !slices.Contains(found, remedy) {
				found = append(found, remedy)
			}
		}
	}
	return found
}

// labelEdits returns arguments of `dsfarm label` that would make a set select a
// node, or nothing if there are none or they would need quotes.
func labelEdits(set *fleet.Set, node *fleet.Node) string {
	if set == nil || set.Spec == nil || !node.Readable() || node.SelectedBy(set.Spec) {
		return ""
	}
	example, possible := labels.Overlap(set.Spec.Selector, set.Spec.Selector)
	if !possible || !set.Spec.Selects(node.Name, example) {
		return ""
	}
	var edits []string
	for _, key := range neededKeys(set.Spec.Selector, node.Labels, example) {
		if nodeinfo.Publishable(key) {
			return "" // to overrule what a node says of itself is no fix
		}
		edit := key + "-"
		if value, ok := example[key]; ok {
			edit = key + "=" + value
		}
		if strings.HasPrefix(edit, "-") || types.CheckName(strings.NewReplacer("=", "_", "/", "_").Replace(edit)) != nil {
			return ""
		}
		edits = append(edits, edit)
	}
	return strings.Join(edits, " ")
}

// neededKeys starts from labels that match, takes over each of a node's own that
// it can, and returns the keys that still differ.
func neededKeys(selector labels.Selector, have, example labels.Set) (needed []string) {
	mixed, all := labels.Set{}, labels.Set{}
	maps.Copy(mixed, example)
	maps.Copy(all, have)
	maps.Copy(all, example)
	take := func(key string, from labels.Set) {
		delete(mixed, key)
		if value, ok := from[key]; ok {
			mixed[key] = value
		}
	}
	for _, key := range slices.Sorted(maps.Keys(all)) {
		if take(key, have); !selector.Matches(mixed) {
			take(key, example)
			needed = append(needed, key)
		}
	}
	return needed
}

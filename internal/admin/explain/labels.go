package explain

import (
	"maps"
	"slices"
	"strings"

	"github.com/dsfarm/dsfarm/internal/fleet"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/nodeinfo"
	"github.com/dsfarm/dsfarm/pkg/labels"
	"github.com/dsfarm/dsfarm/pkg/types"
)

func labelCommand(prefix keys.Prefix, node *fleet.Node, edits []string) string {
	return prefix.Command(append([]string{"label", "node/" + string(node.Name)}, edits...)...)
}

// labelEdits returns arguments of `dsfarm label` that would make a set select a
// node, or nothing if there are none or they would need quotes.
func labelEdits(set *fleet.Set, node *fleet.Node) []string {
	if set == nil || set.Spec == nil || !node.Readable() || node.SelectedBy(set.Spec) {
		return nil
	}
	example, possible := labels.Overlap(set.Spec.Selector, set.Spec.Selector)
	if !possible || !set.Spec.Selects(node.Name, example) {
		return nil
	}
	var edits []string
	for _, key := range neededKeys(set.Spec.Selector, node.Labels, example) {
		if nodeinfo.Publishable(key) {
			return nil // to overrule what a node says of itself is no fix
		}
		edit := key + "-"
		if value, ok := example[key]; ok {
			edit = key + "=" + value
		}
		if strings.HasPrefix(edit, "-") || types.CheckName(strings.NewReplacer("=", "_", "/", "_").Replace(edit)) != nil {
			return nil
		}
		edits = append(edits, edit)
	}
	return edits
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

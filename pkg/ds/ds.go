// Package ds holds what is particular to a daemon set: its spec, which nodes
// gain and lose its pod, and whether two sets could want the same node. It does
// no I/O.
package ds

import (
	"github.com/dsfarm/dsfarm/pkg/labels"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// Diff is the change that gives every selected node one pod, and no other node
// any. Both lists are in name order.
type Diff struct {
	Schedule   []types.NodeName
	Unschedule []types.NodeName
}

// Plan compares the nodes that a set selects with those on which it owns a pod.
// It is what Place decides for a set that has its pod id to itself.
func Plan(selected, owned types.NodeSet) Diff {
	return Diff{
		Schedule:   selected.Difference(owned).Sorted(),
		Unschedule: owned.Difference(selected).Sorted(),
	}
}

// Overlap reports whether two enabled sets with one pod id could both select
// some node, existing or not, and if so gives the labels of such a node.
func Overlap(a, b *types.Spec) (example labels.Set, ok bool) {
	pinnedApart := a.NodeName != "" && b.NodeName != "" && a.NodeName != b.NodeName
	if a.Disabled || b.Disabled || a.Manifest.ID != b.Manifest.ID || pinnedApart {
		return nil, false
	}
	return labels.Overlap(a.Selector, b.Selector)
}

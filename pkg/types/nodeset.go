package types

import (
	"maps"
	"slices"
)

// NodeSet is a set of node names. A nil NodeSet is empty and read-only.
type NodeSet map[NodeName]struct{}

// NewNodeSet returns a set of the given nodes.
func NewNodeSet(nodes ...NodeName) NodeSet {
	s := make(NodeSet, len(nodes))
	for _, node := range nodes {
		s.Add(node)
	}
	return s
}

// Add puts node in the set.
func (s NodeSet) Add(node NodeName) { s[node] = struct{}{} }

// Has reports whether node is in the set.
func (s NodeSet) Has(node NodeName) bool {
	_, ok := s[node]
	return ok
}

// Difference returns the nodes of s that are not in other.
func (s NodeSet) Difference(other NodeSet) NodeSet { return s.filter(other, false) }

// Intersection returns the nodes that are in both sets.
func (s NodeSet) Intersection(other NodeSet) NodeSet { return s.filter(other, true) }

// Sorted returns the nodes in name order.
func (s NodeSet) Sorted() []NodeName { return slices.Sorted(maps.Keys(s)) }

func (s NodeSet) filter(other NodeSet, inOther bool) NodeSet {
	kept := NodeSet{}
	for node := range s {
		if other.Has(node) == inOther {
			kept.Add(node)
		}
	}
	return kept
}

// Package order follows the requires of manifests from pod to pod.
package order

import (
	"slices"
	"strings"

	"github.com/dsfarm/dsfarm/pkg/types"
)

// Graph returns the pods that a pod requires.
type Graph func(types.PodID) []types.PodID

// Chain is some pods, each of which requires the next.
type Chain []types.PodID

// chainShown is how many pods of a chain are named before its last.
const chainShown = 8

// String returns "a -> b -> a".
func (c Chain) String() string {
	var names []string
	for i, id := range c {
		if i < chainShown || i == len(c)-1 {
			names = append(names, string(id))
		} else if i == chainShown {
			names = append(names, "...")
		}
	}
	return strings.Join(names, " -> ")
}

// Chain returns the shortest one by which a pod requires another, or nil.
func (g Graph) Chain(from, to types.PodID) Chain {
	requiredBy := map[types.PodID]types.PodID{}
	for queue := []types.PodID{from}; len(queue) > 0; queue = queue[1:] {
		for _, id := range g(queue[0]) {
			if id == to {
				chain := Chain{to, queue[0]}
				for at := queue[0]; at != from; at = requiredBy[at] {
					chain = append(chain, requiredBy[at])
				}
				slices.Reverse(chain)
				return chain
			}
			if _, seen := requiredBy[id]; !seen && id != from {
				requiredBy[id], queue = queue[0], append(queue, id)
			}
		}
	}
	return nil
}

// Cycle returns the shortest chain from a pod back to itself, or nil.
func (g Graph) Cycle(id types.PodID) Chain { return g.Chain(id, id) }

// Follows reports whether one pod starts after another and stops before it. Pods in a
// cycle have no order among themselves, or each would wait for ever.
func (g Graph) Follows(id, required types.PodID) bool {
	return slices.Contains(g(id), required) && g.Chain(required, id) == nil
}

// With returns the graph in which one pod requires these instead.
func (g Graph) With(id types.PodID, requires []types.PodID) Graph {
	return func(other types.PodID) []types.PodID {
		if other == id {
			return requires
		}
		return g(other)
	}
}

// Union returns the ids of some lists, sorted and with no repeats.
func Union(lists ...[]types.PodID) []types.PodID {
	all := slices.Concat(lists...)
	slices.Sort(all)
	return slices.Compact(all)
}

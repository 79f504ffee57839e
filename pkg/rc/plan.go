package rc

import (
	"cmp"
	"slices"

	"github.com/dsfarm/dsfarm/pkg/types"
)

// Replica is one of a controller's pods.
type Replica struct {
	Node types.NodeName
	// Misplaced is set if the node is ineligible, draining or long down.
	Misplaced bool
	// Healthy is set if the pod passes its check; Available once that has lasted.
	Healthy, Available bool
	// Pinned is set if the pod must not be removed.
	Pinned bool
	// Required is set if another pod on the node needs it, so its removal would wait.
	Required bool
}

// Input is what Plan decides from.
type Input struct {
	Desired  int
	Static   bool
	Replicas []Replica
	// Candidates are the nodes that could take a replica, best first.
	Candidates []types.NodeName
	// Lowered is the number of removals that lowering Desired still calls for.
	Lowered int
}

// Decision says which nodes gain and lose a replica.
type Decision struct {
	Add []types.NodeName
	// ScaleDown go because Desired was lowered, and Replaced because enough
	// other replicas are available.
	ScaleDown, Replaced []types.NodeName
	// Unplaced is the number of replicas for which there is no node.
	Unplaced int
}

// Plan fills candidates in order. It scales down from misplaced replicas first,
// and otherwise from required ones last; among equals from unhealthy ones, then in
// reverse name order. Unless Static is set it replaces misplaced replicas, each going
// only when its successor is available.
func Plan(in Input) Decision {
	var d Decision
	var staying, leaving []Replica
	lowered := min(in.Lowered, len(in.Replicas)-in.Desired)
	available := 0
	for _, replica := range slices.SortedFunc(slices.Values(in.Replicas), firstToGo) {
		switch {
		case len(d.ScaleDown) < lowered && !replica.Pinned:
			d.ScaleDown = append(d.ScaleDown, replica.Node)
		case replica.Misplaced && !in.Static && !replica.Pinned:
			leaving = append(leaving, replica)
		default:
			staying = append(staying, replica)
			if replica.Available {
				available++
			}
		}
	}

	need := max(0, in.Desired-len(staying))
	d.Add = slices.Clone(in.Candidates[:min(need, len(in.Candidates))])
	d.Unplaced = need - len(d.Add)

	replaced := min(max(0, available+len(leaving)-in.Desired), len(leaving))
	for _, replica := range leaving[:replaced] {
		d.Replaced = append(d.Replaced, replica.Node)
	}
	// A surplus is left when a node recovers after its replica was replaced.
	surplus := len(staying) - in.Desired
	for _, replica := range staying {
		rest := available
		if replica.Available {
			rest--
		}
		if surplus > 0 && rest >= in.Desired && !replica.Pinned {
			d.Replaced = append(d.Replaced, replica.Node)
			surplus, available = surplus-1, rest
		}
	}
	return d
}

func firstToGo(a, b Replica) int {
	return cmp.Or(falseFirst(b.Misplaced, a.Misplaced), falseFirst(a.Required, b.Required),
		falseFirst(a.Healthy, b.Healthy), falseFirst(a.Available, b.Available), cmp.Compare(b.Node, a.Node))
}

func falseFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case b:
		return -1
	default:
		return 1
	}
}

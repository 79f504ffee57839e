package ds

import "github.com/dsfarm/dsfarm/pkg/types"

// Node is what a set knows of one node, and of its pod id there.
type Node struct {
	// Selected is set if the set selects the node.
	Selected bool
	// Draining is set if replicas are to keep off the node.
	Draining bool
	// Owner is the set that has the pod, if any does.
	Owner  types.SetRef
	Tenure Tenure
	// Rivals are the other enabled sets with this pod id that select the node.
	Rivals []Rival
}

// Tenure says how firmly an owner holds its pod.
type Tenure uint8

// The tenures.
const (
	// Wanted: the owner selects the node, or is disabled or invalid.
	Wanted Tenure = iota
	// InGrace: the owner has stopped selecting it, less than removal_grace ago.
	InGrace
	// Unwanted: that time has passed.
	Unwanted
	// Orphaned: the owner's spec is gone.
	Orphaned
)

// Rival is another set that selects a node.
type Rival struct {
	Set types.SetRef
	// Older is set if its spec was created first.
	Older bool
	// Full is set for a replication controller that has all its replicas.
	Full bool
}

// Move is what a set does about one node.
type Move uint8

// The moves.
const (
	// Ignore: the node is none of the set's business.
	Ignore Move = iota
	// Keep the pod.
	Keep
	// Gain the pod: a new one, or the one that is there.
	Gain
	// Lose the pod.
	Lose
	// HandOver: leave the pod running for another set to take.
	HandOver
	// Wait for the owner's removal_grace to end.
	Wait
	// Yield to the owner, or to an older set.
	Yield
)

// Contend reports whether two sets with one pod id are in conflict on a node that
// both select. Two replication controllers only skip each other's nodes.
func Contend(a, b types.Kind) bool { return a == types.DaemonSet || b == types.DaemonSet }

// Place decides what a set does about a node, and names the other set that the
// move is due to, if there is one. The owner keeps a contended node, and a free
// one goes to the oldest set. For a replication controller, Gain means only that
// the node is a candidate.
func Place(set types.SetRef, n Node) (Move, types.SetRef) {
	switch {
	case n.Owner == set && n.Selected:
		return Keep, types.SetRef{}
	case n.Owner == set:
		return giveUp(n)
	case n.Selected:
		return take(set, n)
	default:
		return Ignore, types.SetRef{}
	}
}

func giveUp(n Node) (Move, types.SetRef) {
	for _, rival := range n.Rivals {
		if !rival.Full && (rival.Set.Kind == types.DaemonSet || !n.Draining) {
			return HandOver, rival.Set
		}
	}
	return Lose, types.SetRef{}
}

func take(set types.SetRef, n Node) (Move, types.SetRef) {
	taken := n.Owner.ID != "" && n.Tenure != Orphaned
	switch {
	case taken && !Contend(set.Kind, n.Owner.Kind):
		return Ignore, n.Owner
	case taken && n.Tenure == Wanted:
		return Yield, n.Owner
	}
	for _, rival := range n.Rivals {
		if rival.Older && !rival.Full && Contend(set.Kind, rival.Set.Kind) {
			return Yield, rival.Set
		}
	}
	if taken && n.Tenure == InGrace {
		return Wait, n.Owner
	}
	return Gain, n.Owner
}

// Package fit decides whether a node can take a pod: by its conditions, its
// taints, its agent's features, the room that it has and the pods that are there.
package fit

import (
	"cmp"
	"fmt"

	"github.com/dsfarm/dsfarm/internal/base/words"
	"github.com/dsfarm/dsfarm/internal/fleet"
	"github.com/dsfarm/dsfarm/internal/spec"
	"github.com/dsfarm/dsfarm/internal/spec/blueprint"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/nodeinfo"
	"github.com/dsfarm/dsfarm/internal/store/status"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// Gate is why a node may not have a pod. A nil gate is open.
type Gate struct {
	Reason status.Reason
	Detail string
	// Awaits is the required pod that closes the gate, if one does. Opening is set if
	// all such pods are on their way.
	Awaits  types.PodID
	Opening bool
}

func (g *Gate) because(context string) *Gate {
	if g == nil {
		return nil
	}
	told := *g
	told.Detail = context + ": " + g.Detail
	return &told
}

// Suspended returns the gate of a pod that an operator has had stopped.
func Suspended(what string) *Gate {
	return &Gate{Reason: status.Suspended, Detail: what + "; the pod keeps its data, and gets no update meanwhile"}
}

// Node is a node that might take a pod.
type Node struct {
	*fleet.Node
	Down bool
	// Suspended, unless nil, is a gate that no toleration opens.
	Suspended *Gate
	// Prefix is for the commands in a gate's detail.
	Prefix keys.Prefix
}

// Pod is a manifest that a node might take.
type Pod struct {
	Node     Node
	Manifest *blueprint.Manifest
	Missing  blueprint.Missing
}

// New returns what keeps the pod off a node that has none.
func (p Pod) New(tolerations []string, o Order) *Gate {
	if g := p.closed(tolerations); g != nil {
		return g
	}
	return o.gate(p, p.Manifest.Requires)
}

// closed is New without the pods that the manifest requires.
func (p Pod) closed(tolerations []string) *Gate {
	n, m := p.Node, p.Manifest
	if g := cmp.Or(n.Suspended, n.untolerated(tolerations), n.unsupported(m), p.missingValue()); g != nil || m.Claims.IsZero() {
		return g
	}
	return claimsBeside(n.Node, m.ID).room(n.Node, m.Claims)
}

// CannotRun returns a gate if the node cannot run a new revision, whatever room it has.
func (p Pod) CannotRun() *Gate {
	return cmp.Or(p.Node.unsupported(p.Manifest), p.missingValue()).because("the old revision stays")
}

// Update returns a gate if the node has no room for a new revision, or lacks a pod that
// it requires. Only what that asks beyond the old one counts.
func (p Pod) Update(old *blueprint.Manifest, o Order) *Gate {
	more := growth(old.Claims, p.Manifest.Claims)
	unmet := o.gate(p, added(old, p.Manifest))
	if more.IsZero() {
		return unmet.because("the old revision stays")
	}
	return cmp.Or(claimsBeside(p.Node.Node, p.Manifest.ID).room(p.Node.Node, more), unmet).because("the old revision stays")
}

// Grows reports whether an update depends on the other pods of a node.
func Grows(old, m *blueprint.Manifest) bool {
	return !growth(old.Claims, m.Claims).IsZero() || len(added(old, m)) > 0
}

// BesideDaemons returns what keeps a replica off the node once it has the daemon
// pods that it is about to get. A daemon can run nowhere else, so it goes first.
func (p Pod) BesideDaemons(daemons []*fleet.Set) *Gate {
	n, replica := p.Node, p.Manifest
	if replica.Claims.IsZero() {
		return nil
	}
	claimed := claimsBeside(n.Node, replica.ID)
	for _, set := range daemons {
		id := set.Spec.Manifest.ID
		if _, counted := claimed[id]; counted || id == replica.ID || !n.SelectedBy(set.Spec) {
			continue
		}
		m, missing := set.Blueprint.Pick(n.Labels).For(blueprint.Node{Labels: n.Labels, Arch: n.Arch()})
		if n.untolerated(set.Spec.Tolerations) == nil && len(n.lacks(m)) == 0 && missing == (blueprint.Missing{}) && claimed.room(n.Node, m.Claims) == nil {
			claimed[id] = m.Claims
		}
	}
	return claimed.room(n.Node, replica.Claims).because("daemon pods go first")
}

func (p Pod) missingValue() *Gate {
	switch m := p.Missing; {
	case m.Unknown != "":
		return &Gate{Reason: status.MissingValue, Detail: fmt.Sprintf("%s. See to its agent, or add the label to %s", m, p.Node.Prefix.Arg(keys.NodeLabels.Node(p.Node.Name)))}
	case m.Label != "":
		return &Gate{Reason: status.MissingValue, Detail: fmt.Sprintf("%s. Add it to %s, or give such nodes an override", m, p.Node.Prefix.Arg(keys.NodeLabels.Node(p.Node.Name)))}
	case m.Arch != "":
		return &Gate{Reason: status.MissingValue, Detail: fmt.Sprintf("%s. Add one, or change the selector", m)}
	default:
		return nil
	}
}

// conditionGates are closed while a condition has the bad value.
var conditionGates = []struct {
	condition nodeinfo.ConditionType
	bad       bool
	reason    status.Reason
}{
	{nodeinfo.Ready, false, status.NotReady},
	{nodeinfo.OutOfDisk, true, status.OutOfDisk},
	{nodeinfo.InodePressure, true, status.InodePressure},
}

// untolerated returns the first condition or taint that is not tolerated.
func (n Node) untolerated(tolerations []string) *Gate {
	minds := func(reason status.Reason) bool { return !spec.Tolerates(tolerations, string(reason)) }
	if n.Down && minds(status.NotReady) {
		return &Gate{Reason: status.NotReady, Detail: "the node is down. Start its agent"}
	}
	if n.Record != nil {
		for _, gate := range conditionGates {
			if c := n.Record.Condition(gate.condition); c.Status == gate.bad && minds(gate.reason) {
				return &Gate{Reason: gate.reason, Detail: fmt.Sprintf("%s is %t: %s. Mend the node, or add %s to tolerations", c.Type, c.Status, words.Clip(c.Message), gate.reason)}
			}
		}
	}
	var found *Gate
	for _, taint := range n.Taints {
		if !spec.Tolerates(tolerations, taint.Name) && (found == nil || taint.Name == keys.Cordoned) {
			found = n.taintGate(taint)
		}
	}
	return found
}

func (n Node) taintGate(taint fleet.Taint) *Gate {
	g := &Gate{Reason: status.Tainted, Detail: fmt.Sprintf("the node has the taint %q", taint.Name)}
	if taint.Name == keys.Cordoned {
		g = &Gate{Reason: status.Cordoned, Detail: "the node is cordoned"}
	}
	if taint.Why != "" {
		g.Detail += " (" + taint.Why + ")"
	}
	key := keys.Taint(n.Name, taint.Name)
	if taint.Name == "" {
		key = keys.Taints.Node(n.Name)
	}
	g.Detail += ". Add it to tolerations, or run: consul kv delete " + n.Prefix.Arg(key)
	return g
}

package admin

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/dsfarm/dsfarm/internal/base/words"
	"github.com/dsfarm/dsfarm/internal/fleet"
	"github.com/dsfarm/dsfarm/pkg/labels"
)

// fate is what an operator's change does to a label that a node publishes.
type fate string

// Each takes the label's key and a count of nodes.
const (
	stays     fate = "%s stays on %s where it is published, as only the node can remove it"
	overruled fate = "%s is published by %s, and your value wins until you remove it"
	returns   fate = "%s goes back to the published value on %s"
)

type ownLabel struct {
	key  string
	fate fate
}

// ownLabels counts the nodes on which a change meets labels that they publish.
type ownLabels struct {
	bySelector bool
	nodes      map[ownLabel]int
}

// note refuses to remove a published label from a node that was named.
func (o ownLabels) note(node *fleet.Node, written labels.Set, marks Marks) error {
	if node.Published() == nil {
		return nil
	}
	for _, key := range slices.Sorted(maps.Keys(node.Published().Labels)) {
		_, wasWritten := written[key]
		_, put := marks.Put[key]
		switch removed := slices.Contains(marks.Remove, key); {
		case removed && wasWritten:
			o.nodes[ownLabel{key, returns}]++
		case removed && o.bySelector:
			o.nodes[ownLabel{key, stays}]++
		case removed:
			return fmt.Errorf("node/%s publishes the label %s itself, so it cannot be removed here; change it on the node, or overrule it with %[2]s=VALUE", node.Name, key)
		case put && !wasWritten:
			o.nodes[ownLabel{key, overruled}]++
		}
	}
	return nil
}

func (o ownLabels) tell(d *draft) {
	inOrder := func(a, b ownLabel) int { return cmp.Or(cmp.Compare(a.key, b.key), cmp.Compare(a.fate, b.fate)) }
	for _, label := range slices.SortedFunc(maps.Keys(o.nodes), inOrder) {
		d.notef(string(label.fate), label.key, words.Count(o.nodes[label], "node"))
	}
}

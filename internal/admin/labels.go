package admin

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/dsfarm/dsfarm/internal/base/words"
	"github.com/dsfarm/dsfarm/internal/consul"
	"github.com/dsfarm/dsfarm/internal/fleet"
	"github.com/dsfarm/dsfarm/internal/spec/edit"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/internal/view"
	"github.com/dsfarm/dsfarm/pkg/labels"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// Nodes names some nodes: by name or, if there are no names, by selector.
type Nodes struct {
	Names    []types.NodeName
	Selector labels.Selector
}

// resolve turns a selector into names, once: a retry after a partial change must
// finish with the nodes that the change began with.
func (n *Nodes) resolve(state *fleet.State) error {
	if len(n.Names) == 0 {
		n.Names = state.Select(n.Selector)
	}
	if len(n.Names) == 0 {
		return NotFound{fmt.Errorf("no node matches %s; 'dsfarm get nodes' lists the nodes and their labels", n.Selector)}
	}
	return nil
}

// Marks is a change to a node's labels or taints.
type Marks struct {
	Put    map[string]string
	Remove []string
}

func (m Marks) appliedTo(old map[string]string) map[string]string {
	marks := map[string]string{}
	maps.Copy(marks, old)
	maps.Copy(marks, m.Put)
	for _, name := range m.Remove {
		delete(marks, name)
	}
	return marks
}

// Label changes nodes' labels. Only create lets it make a node.
func (o Operator) Label(ctx context.Context, nodes Nodes, marks Marks, create bool) (*Outcome, error) {
	bySelector := len(nodes.Names) == 0
	return o.run(ctx, func() (*draft, error) {
		state, stored, err := o.baseWithLabels(ctx)
		if err != nil {
			return nil, err
		}
		if err := nodes.resolve(state); err != nil {
			return nil, err
		}
		d, scope, own := newDraft(), view.Scope{Nodes: types.NodeSet{}}, ownLabels{bySelector: bySelector, nodes: map[ownLabel]int{}}
		sets, concerned, had := state.Sets(), map[types.SetRef]bool{}, map[string]bool{}
		for _, name := range nodes.Names {
			node, key := state.Node(name), keys.NodeLabels.Node(name)
			change := Change{Object: "node/" + string(name), Key: o.Client.Prefix().Full(key), Result: Updated}
			switch {
			case node.LabelsErr != nil:
				return nil, fmt.Errorf("the labels of node/%s cannot be read: %w. Write them afresh with: consul kv put %s LABELS",
					name, node.LabelsErr, o.Client.Prefix().Arg(key))
			case !node.Exists() && !create:
				return nil, NoSuchNode{name}
			case !node.Exists():
				change.Result = Created
			}
			written := node.Labelling.Written()
			for _, label := range marks.Remove {
				_, has := written[label]
				had[label] = had[label] || has
			}
			wanted := marks.appliedTo(written)
			change.Fields = differences(written, wanted)
			if err := own.note(node, written, marks); err != nil {
				return nil, err
			}
			if node.Exists() && len(change.Fields) == 0 {
				d.add(change)
				continue
			}
			d.add(change, kv.Put(key, node.LabelsIndex, edit.Labels(stored[key], wanted)))
			scope.Nodes.Add(name)
			after := node.Rewritten(wanted)
			for _, set := range sets {
				if !concerned[set.Ref] && set.Err == nil && follows(set, node, after) {
					concerned[set.Ref], scope.Sets = true, append(scope.Sets, set.Ref)
				}
			}
		}
		for _, label := range marks.Remove {
			if !had[label] && own.nodes[ownLabel{label, stays}] == 0 {
				d.notef("there was no label %q to remove", label)
			}
		}
		own.tell(d)
		if unreadable := len(state.Unreadable()); bySelector && unreadable > 0 {
			d.notef("the selector could not be tried on %s with unreadable labels, such as %s", words.Count(unreadable, "node"), state.Unreadable().Sorted()[0])
		}
		if len(scope.Nodes) > 0 && len(scope.Sets) == 0 {
			d.notef("every set selects the same nodes as before, so no pod comes or goes")
		}
		for _, ref := range scope.Sets {
			if state.Set(ref).Spec.Disabled {
				d.notef("%s is disabled, so its pods follow these labels only once it is enabled", ref)
			}
		}
		return d, o.addForecast(ctx, d, state, scope)
	})
}

// follows reports whether a set may act on a node whose labels become after.
func follows(set *fleet.Set, node *fleet.Node, after *fleet.Labelling) bool {
	selection := after.Selection(node.Name, set.Spec)
	return selection != node.Selection(set.Spec) || selection.Selected && node.Labelling.GetsOther(after, set.Blueprint)
}

// baseWithLabels is base, with the text of each node's labels by key.
func (o Operator) baseWithLabels(ctx context.Context) (*fleet.State, map[string][]byte, error) {
	state, stored, request := fleet.New(), map[string][]byte{}, view.Base()
	entries, _, err := o.Client.Entries(ctx, string(keys.NodeLabels), consul.Wait{})
	if err != nil {
		return nil, nil, err
	}
	if len(entries) > 0 { // else view.Into tells an empty tree from a forbidden one
		request.Prefixes = slices.DeleteFunc(request.Prefixes, func(prefix string) bool { return prefix == string(keys.NodeLabels) })
	}
	for _, entry := range entries {
		stored[entry.Key] = entry.Value
	}
	state.Apply(entries, time.Now())
	return state, stored, view.Into(ctx, o.Client, state, request)
}

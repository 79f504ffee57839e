package admin

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/dsfarm/dsfarm/internal/consul"
	"github.com/dsfarm/dsfarm/internal/fleet"
	"github.com/dsfarm/dsfarm/internal/spec"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/internal/view"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// Cordon keeps new pods off nodes.
func (o Operator) Cordon(ctx context.Context, nodes Nodes, why string) (*Outcome, error) {
	return o.Taint(ctx, nodes, Marks{Put: map[string]string{keys.Cordoned: why}})
}

// Drain cordons nodes, and moves replicas off them.
func (o Operator) Drain(ctx context.Context, nodes Nodes, why string) (*Outcome, error) {
	return o.Taint(ctx, nodes, Marks{Put: map[string]string{keys.Cordoned: why, keys.Draining: why}})
}

// Uncordon undoes both.
func (o Operator) Uncordon(ctx context.Context, nodes Nodes) (*Outcome, error) {
	return o.Taint(ctx, nodes, Marks{Remove: []string{keys.Cordoned, keys.Draining}})
}

// Taint changes nodes' taints. A taint that is put with no reason keeps the one it has.
func (o Operator) Taint(ctx context.Context, nodes Nodes, marks Marks) (*Outcome, error) {
	return o.run(ctx, func() (*draft, error) {
		state, err := o.base(ctx)
		if err != nil {
			return nil, err
		}
		if err := nodes.resolve(state); err != nil {
			return nil, err
		}
		for taint := range marks.Put {
			if state.Node(types.NodeName(taint)).Exists() && taint != keys.Cordoned && taint != keys.Draining {
				return nil, refusef("%q is the name of a node, so it is no name for a taint; use -l to taint several nodes", taint)
			}
		}
		stored, err := o.taints(ctx)
		if err != nil {
			return nil, err
		}
		d, changed, left := newDraft(), types.NodeSet{}, map[string]bool{}
		for _, name := range nodes.Names {
			// A taint can outlive its node, and must still come off.
			if !state.Node(name).Exists() && (len(marks.Put) > 0 || len(stored[name]) == 0) {
				return nil, NoSuchNode{name}
			}
			fields, ops := taintChange(name, stored[name], marks)
			if len(ops) > 0 {
				changed.Add(name)
			}
			d.add(Change{Object: "node/" + string(name), Key: o.Client.Prefix().Full(keys.Taints.Folder(name)), Result: Updated, Fields: fields}, ops...)
			for taint := range stored[name] {
				if len(marks.Put) == 0 && !slices.Contains(marks.Remove, taint) {
					left[taint] = true
				}
			}
		}
		if len(left) > 0 {
			d.notef("these taints remain: %s", strings.Join(slices.Sorted(maps.Keys(left)), ", "))
		}
		_, draining := marks.Put[keys.Draining]
		switch {
		case draining:
			return d, o.addTaintForecast(ctx, d, state, types.NewNodeSet(nodes.Names...), true)
		case len(marks.Remove) > 0 && len(changed) > 0:
			return d, o.addTaintForecast(ctx, d, state, changed, false)
		default:
			return d, nil // no other taint moves a pod
		}
	})
}

// taints returns every taint, by node and name.
func (o Operator) taints(ctx context.Context) (map[types.NodeName]map[string]kv.Entry, error) {
	entries, _, err := o.Client.Entries(ctx, string(keys.Taints), consul.Wait{})
	if err == nil && len(entries) == 0 {
		_, err = o.Client.Get(ctx, string(keys.Taints)) // unlike a list, this fails without permission
	}
	taints := map[types.NodeName]map[string]kv.Entry{}
	for _, entry := range entries {
		if node, name, ok := keys.Taints.Pair(entry.Key); ok {
			if taints[types.NodeName(node)] == nil {
				taints[types.NodeName(node)] = map[string]kv.Entry{}
			}
			taints[types.NodeName(node)][name] = entry
		}
	}
	return taints, err
}

func taintChange(node types.NodeName, stored map[string]kv.Entry, marks Marks) (fields []Field, ops []kv.Op) {
	old := map[string]string{}
	for name, entry := range stored {
		old[name] = string(entry.Value)
	}
	wanted := marks.appliedTo(old)
	for name, why := range marks.Put {
		if why == "" {
			wanted[name] = old[name]
		}
	}
	fields = differences(old, wanted)
	for _, field := range fields {
		key, index := keys.Taint(node, field.Name), stored[field.Name].ModifyIndex
		if field.To == nil {
			ops = append(ops, kv.Remove(key, index))
		} else {
			ops = append(ops, kv.Put(key, index, []byte(*field.To)))
		}
	}
	return fields, ops
}

// addTaintForecast forecasts for the replicas that a drain moves, or else for the
// sets that lack a pod on the nodes.
func (o Operator) addTaintForecast(ctx context.Context, d *draft, state *fleet.State, nodes types.NodeSet, draining bool) error {
	request := view.Request{Prefixes: []string{string(keys.PodLabels)}, Keep: func(key string) bool {
		node, _, _ := keys.PodLabels.Pair(key)
		return nodes.Has(types.NodeName(node))
	}}
	if len(nodes) == 1 {
		request.Prefixes[0] = keys.PodLabels.Folder(nodes.Sorted()[0])
	}
	if err := view.Into(ctx, o.Client, state, request); err != nil {
		return err
	}
	scope := view.Scope{Nodes: nodes}
	var daemons []string
	for _, set := range state.Sets() {
		owned, wanted := state.OwnedCount(set.Ref) > 0, false
		for name := range nodes {
			node := state.Node(name)
			wanted = wanted || set.Err == nil && node.SelectedBy(set.Spec) && !node.Pod(set.Spec.Manifest.ID).OwnedBy(set.Ref)
		}
		switch {
		case !draining:
			if wanted {
				scope.Sets = append(scope.Sets, set.Ref)
			}
		case !owned:
		case set.Ref.Kind == types.DaemonSet:
			daemons = append(daemons, set.Ref.String())
		case staysBecause(state, set) != "":
			d.notef("%s does not move, because %s", set.Ref, staysBecause(state, set))
		default:
			scope.Sets = append(scope.Sets, set.Ref)
		}
	}
	if draining && len(scope.Sets) == 0 {
		d.notef("there is no replica to move")
	}
	if len(daemons) > 0 {
		d.notef("daemon pods stay, and keep running: %s", strings.Join(daemons, ", "))
	}
	return o.addForecast(ctx, d, state, scope)
}

// staysBecause says why a controller's replicas ignore a drain, or nothing.
func staysBecause(state *fleet.State, set *fleet.Set) string {
	switch {
	case state.Invalid(set) != nil:
		return "its spec is invalid"
	case set.Spec.Disabled:
		return "it is disabled"
	case spec.Tolerates(set.Spec.Tolerations, keys.Draining):
		return "it tolerates draining"
	case set.Controller.Static:
		return "it has static_strategy; it raises replica_stranded instead"
	default:
		return ""
	}
}

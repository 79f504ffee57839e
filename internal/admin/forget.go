package admin

import (
	"context"
	"fmt"
	"time"

	"github.com/dsfarm/dsfarm/internal/base/words"
	"github.com/dsfarm/dsfarm/internal/fleet"
	"github.com/dsfarm/dsfarm/internal/plan/upkeep"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/view"
	"github.com/dsfarm/dsfarm/pkg/labels"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// DeleteNodes deletes every key of some nodes, and refuses if any of them is alive.
func (o Operator) DeleteNodes(ctx context.Context, names []types.NodeName) (*Outcome, error) {
	request, retrying := view.Request{Keys: []string{keys.Forgotten}}, false
	for _, name := range names {
		request = request.And(view.Node(name))
	}
	return o.run(ctx, func() (*draft, error) {
		state, err := view.Read(ctx, o.Client, request)
		if err != nil {
			return nil, err
		}
		if err := view.PodsOn(ctx, o.Client, state, names...); err != nil {
			return nil, err
		}
		var left []types.NodeName
		for _, name := range names {
			switch node := state.Node(name); {
			case node.Reporting(time.Now()):
				return nil, refusef("node/%s is alive, so its pods would run on with nothing to watch them. To retire it, run 'dsfarm drain %[1]s', "+
					"take away the labels that select it, and stop its agent; it is down about 20 s later", name)
			case !node.Empty():
				left = append(left, name)
			case !retrying:
				return nil, NoSuchNode{name}
			}
		}
		retrying = true
		return o.forgetting(state, left), nil
	})
}

// DeleteDownNodes is DeleteNodes for those that match a selector and have been down
// for some time. The empty selector also takes nodes that have no labels.
func (o Operator) DeleteDownNodes(ctx context.Context, selector labels.Selector, downFor time.Duration) (*Outcome, error) {
	return o.run(ctx, func() (*draft, error) {
		state, err := view.Read(ctx, o.Client, view.Nodes().And(view.Request{Keys: []string{keys.Forgotten}}))
		if err != nil {
			return nil, err
		}
		// Whether a P2 preparer is silent shows only in its pods.
		if err := view.PodsOn(ctx, o.Client, state, state.MarkedDown().Sorted()...); err != nil {
			return nil, err
		}
		var names []types.NodeName
		for _, name := range state.MarkedDown().Sorted() {
			node := state.Node(name)
			matches := selector.String() == "" || node.Labelling.Matches(selector)
			if lasted, down := upkeep.DownFor(node, time.Now()); down && lasted >= downFor && matches {
				names = append(names, name)
			}
		}
		d := o.forgetting(state, names)
		if len(names) == 0 {
			d.notef("no such node has been down for %s. That time is noted by a running farm", downFor)
		}
		return d, nil
	})
}

func (o Operator) forgetting(state *fleet.State, names []types.NodeName) *draft {
	d, pods := newDraft(), 0
	var older []types.NodeName
	for i, name := range names {
		node := state.Node(name)
		ops := upkeep.Forget(node)
		if i == 0 {
			ops = append(ops, upkeep.NoteForgotten(state.Entry(keys.Forgotten), names, nil))
		}
		d.add(Change{Object: fmt.Sprint("node/", name), Key: o.Client.Prefix().Full(keys.NodeLabels.Node(name)), Result: Deleted}, ops...)
		pods += len(node.Pods)
		if len(node.Pods) > 0 && node.Record != nil && len(node.Record.Features) == 0 {
			older = append(older, name)
		}
	}
	if len(older) > 0 {
		d.warnf("an older agent stops its pods if it comes back before its node has labels again; that goes for %s", words.Some(older))
	}
	if pods > 0 {
		d.notef("the keys of %s go too. A rollout that was waiting for one of these nodes goes on, and a replica is placed again at once", words.Count(pods, "pod"))
	}
	return d
}

package admin

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/internal/store/nodeinfo"
	"github.com/dsfarm/dsfarm/internal/store/orders"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// Suspension says what to suspend, and for how long.
type Suspension struct {
	Node types.NodeName
	// Set is zero for all of the node's pods.
	Set    types.SetRef
	For    time.Duration
	Reason string
	// Timeout is how long to wait for the processes to end.
	Timeout time.Duration
}

// Suspend has a node's agent stop pods for a time, and waits until it has.
func (o Operator) Suspend(ctx context.Context, s Suspension) (*Outcome, error) {
	// The fraction of a second tells this order from an earlier one with the same end.
	order := orders.Order{Verb: orders.Suspend, Until: time.Now().Add(s.For).Truncate(time.Millisecond), Note: orders.Clean(s.Reason)}
	var alive bool
	outcome, err := o.run(ctx, func() (*draft, error) {
		node, err := o.readOrdered(ctx, s.Node, s.Set)
		if err == nil {
			err = node.checkObeys("suspend pods")
		}
		if err == nil && s.Set.ID != "" {
			order.Pod, err = node.ownedPodOf(s.Set)
		}
		if err != nil {
			return nil, err
		}
		d, stored := newDraft(), node.entry(order.Key(s.Node))
		field := suspensionField(order)
		field.To = new(lasting(order.Until, order.Note))
		if old, err := orders.Parse(s.Node, stored); err == nil && old.Until.After(time.Now()) {
			field.From = new(lasting(old.Until, old.Note))
		}
		d.add(o.nodeChange(s.Node, field), append(node.tidy(stored.Key, time.Now()), kv.Replace(stored, order.Value()))...)
		if alive = node.Alive; !alive {
			d.notef("node/%s is down, so nothing stops, and no suspension shows, until its agent is back", s.Node)
		}
		return d, nil
	})
	if err != nil || o.DryRun || !alive {
		return outcome, err
	}
	return outcome, await(ctx, s.Timeout, func(ctx context.Context) (string, error) { return o.awaitedStop(ctx, s.Node, order) })
}

// awaitedStop says what a suspension has yet to do, or nothing.
func (o Operator) awaitedStop(ctx context.Context, name types.NodeName, order orders.Order) (string, error) {
	node, err := o.readOrdered(ctx, name, types.SetRef{})
	now := time.Now()
	switch {
	case err != nil:
		return "", err
	case !now.Before(order.Until):
		return "", fmt.Errorf("the suspension ended before node/%s had reported its pods stopped; give a longer --for", name)
	case !slices.ContainsFunc(node.Suspensions(now), func(s nodeinfo.Suspension) bool { return s.Mark == order.Mark() }):
		return fmt.Sprintf("the agent of node/%s has not taken up the suspension, which stands; check the agent and its clock", name), nil
	}
	for _, pod := range node.Pods {
		if h := node.Health(pod, now); h != nil && order.Suspension().Covers(pod.ID) && (!h.Suspended || h.Message != nodeinfo.AllStopped) {
			return fmt.Sprintf("pod %s has not stopped yet, and the suspension stands", pod.ID), nil
		}
	}
	return "", nil
}

// Unsuspend ends the suspension of a set's pod on a node or, with no set, all of the node's.
func (o Operator) Unsuspend(ctx context.Context, name types.NodeName, set types.SetRef) (*Outcome, error) {
	return o.run(ctx, func() (*draft, error) {
		node, err := o.readOrdered(ctx, name, set)
		var pod types.PodID
		if err == nil && set.ID != "" {
			pod, err = node.podOf(set)
		}
		if err != nil {
			return nil, err
		}
		var (
			fields []Field
			ops    []kv.Op
		)
		d, lost := newDraft(), map[types.PodID]bool{}
		// A suspension whose key the store has lost ends with an order that has lapsed.
		for _, s := range node.Suspensions(time.Now()) {
			order := orders.Order{Verb: orders.Suspend, Pod: s.Pod, Until: s.Until, Note: s.Reason}
			stored := node.entry(order.Key(name))
			if old, err := orders.Parse(name, stored); (pod == "" || s.Pod == pod) && (err != nil || old.Mark() != s.Mark) {
				field := suspensionField(order)
				field.From, lost[s.Pod] = new(lasting(order.Until, order.Note)), true
				order.Until, order.Note = time.Now().Add(-time.Hour), ""
				fields, ops = append(fields, field), append(ops, kv.Replace(stored, order.Value()))
			}
		}
		for _, entry := range node.stored {
			switch order, unreadable := orders.Parse(name, entry); {
			case order.Verb != orders.Suspend || lost[order.Pod]:
			case pod == "" || order.Pod == pod:
				field := suspensionField(order)
				field.From = new(lasting(order.Until, order.Note))
				if unreadable != nil {
					field.From = new("unreadable")
				}
				fields, ops = append(fields, field), append(ops, kv.Remove(entry.Key, entry.ModifyIndex))
			case order.Pod == "" && order.Until.After(time.Now()):
				d.notef("the pod stays stopped, because the whole node is suspended; to end that: dsfarm unsuspend node/%s", name)
			}
		}
		d.add(o.nodeChange(name, fields...), ops...)
		return d, nil
	})
}

func suspensionField(order orders.Order) Field {
	return Field{Name: "suspension of " + order.Suspension().Subject()}
}

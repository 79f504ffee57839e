package admin

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/internal/store/nodeinfo"
	"github.com/dsfarm/dsfarm/internal/store/orders"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// restartLapse is how long an agent has to take up an order to restart. It allows
// for a clock that is ahead.
const restartLapse = 5 * time.Minute

// Restart has a set's pod on one node stopped and started, and waits until it passes its check.
func (o Operator) Restart(ctx context.Context, set types.SetRef, name types.NodeName, timeout time.Duration) (*Outcome, error) {
	order := orders.Order{Verb: orders.Restart, Until: time.Now().Add(restartLapse)}
	outcome, err := o.run(ctx, func() (*draft, error) {
		node, err := o.readOrdered(ctx, name, set)
		if err == nil {
			order.Pod, err = node.restartable(set)
		}
		if err != nil {
			return nil, err
		}
		d, stored := newDraft(), node.entry(order.Key(name))
		change := o.nodeChange(name, Field{Name: "restart of pod " + string(order.Pod), To: new("")})
		d.add(change, append(node.tidy(stored.Key, time.Now()), kv.Replace(stored, order.Value()))...)
		return d, nil
	})
	if err != nil || o.DryRun {
		return outcome, err
	}
	err = await(ctx, timeout, func(ctx context.Context) (string, error) { return o.awaitedRestart(ctx, name, order) })
	if err := errors.Join(err, o.withdraw(ctx, name, order)); err != nil {
		return nil, err
	}
	outcome.Notes = append(outcome.Notes, fmt.Sprintf("pod %s has restarted, and passes its check", order.Pod))
	return outcome, nil
}

// restartable returns the id of the set's pod, or why it cannot be restarted.
func (n orderedNode) restartable(set types.SetRef) (types.PodID, error) {
	id, err := n.ownedPodOf(set)
	if err == nil {
		err = n.checkObeysNow("restart a pod")
	}
	switch s := n.Suspension(id, time.Now()); {
	case err != nil:
		return "", err
	case s != nil:
		return "", refusef("on node/%s, %s; to start the pod: dsfarm unsuspend node/%[1]s", n.Name, s)
	case n.Pod(id).Reality == nil:
		return "", refusef("pod %s has not been installed on node/%s yet, and the agent keeps trying; this says why: dsfarm explain %s %[2]s", id, n.Name, set)
	}
	return id, nil
}

// awaitedRestart says what a restart has yet to do, or nothing.
func (o Operator) awaitedRestart(ctx context.Context, node types.NodeName, order orders.Order) (string, error) {
	health, err := o.report(ctx, node, order.Pod)
	switch restarted := health.Restarted == order.Mark(); {
	case err != nil:
		return "", err
	case health.Suspended:
		return "", fmt.Errorf("pod %s has been suspended meanwhile", order.Pod)
	case restarted && health.Status == nodeinfo.Passing:
		return "", nil
	case restarted:
		return fmt.Sprintf("pod %s was restarted, and is %s: %s", order.Pod, health.Status, health.Message), nil
	}
	stored, err := o.Client.Get(ctx, order.Key(node))
	if err == nil && string(stored.Value) != string(order.Value()) {
		err = fmt.Errorf("the order to restart pod %s was replaced or deleted meanwhile, as by another restart", order.Pod)
	}
	return fmt.Sprintf("node/%s has not reported pod %s stopped. The order is withdrawn, but an agent that has read it goes on; "+
		"check the agent and its clock, and see: dsfarm describe node/%[1]s", node, order.Pod), err
}

// withdraw deletes an order, unless another has taken its place.
func (o Operator) withdraw(ctx context.Context, node types.NodeName, order orders.Order) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanUpTimeout)
	defer cancel()
	stored, err := o.Client.Get(ctx, order.Key(node))
	if err == nil && string(stored.Value) == string(order.Value()) {
		_, err = o.Client.Txn(ctx, kv.Remove(stored.Key, stored.ModifyIndex))
	}
	if err != nil {
		return fmt.Errorf("delete %s, which lapses by itself: %w", o.Client.Prefix().Full(order.Key(node)), err)
	}
	return nil
}

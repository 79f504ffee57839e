package admin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/dsfarm/dsfarm/internal/base/pace"
	"github.com/dsfarm/dsfarm/internal/consul"
	"github.com/dsfarm/dsfarm/internal/fleet"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/internal/store/nodeinfo"
	"github.com/dsfarm/dsfarm/internal/store/orders"
	"github.com/dsfarm/dsfarm/internal/view"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// TimedOut is the error of a command whose order an agent did not carry out in time.
type TimedOut struct{ error }

// orderedNode is a node that is to be given an order, with its pods and the orders that it has.
type orderedNode struct {
	*fleet.Node
	state  *fleet.State
	stored []kv.Entry
}

// readOrdered reads one node, and a set unless that is zero.
func (o Operator) readOrdered(ctx context.Context, name types.NodeName, set types.SetRef) (orderedNode, error) {
	n, request := orderedNode{state: fleet.New()}, view.Node(name)
	if set.ID != "" {
		request = request.And(view.Set(set))
	}
	err := view.Into(ctx, o.Client, n.state, request)
	if err == nil {
		err = view.PodsOn(ctx, o.Client, n.state, name)
	}
	if err == nil {
		n.stored, _, err = o.Client.Entries(ctx, orders.Folder(name), consul.Wait{})
	}
	n.Node = n.state.Node(name)
	if err == nil && n.Empty() {
		err = NoSuchNode{name}
	}
	return n, err
}

// checkObeys refuses a node that would ignore an order.
func (n orderedNode) checkObeys(doing string) error {
	switch {
	case n.Record == nil:
		return refusef("node/%s cannot %s: no dsfarm agent runs it, and a P2 preparer takes no such order; do it on the host", n.Name, doing)
	case !n.Has(nodeinfo.FeatureOrders):
		return refusef("node/%s cannot %s: its agent is too old; upgrade the agent, which restarts no pod", n.Name, doing)
	}
	return nil
}

// checkObeysNow also refuses a node that is down.
func (n orderedNode) checkObeysNow(doing string) error {
	err := n.checkObeys(doing)
	if err == nil && !n.Alive {
		return fmt.Errorf("node/%s cannot %s: it is down; start its agent", n.Name, doing)
	}
	return err
}

// podOf returns the id of a set's pod: the one that it has on the node, or else the
// one in its spec.
func (n orderedNode) podOf(ref types.SetRef) (types.PodID, error) {
	set := n.state.Set(ref)
	if set != nil && set.Err == nil && n.Pod(set.Spec.Manifest.ID).OwnedBy(ref) {
		return set.Spec.Manifest.ID, nil
	}
	if at := slices.IndexFunc(n.Pods, func(pod *fleet.Pod) bool { return pod.OwnedBy(ref) }); at >= 0 {
		return n.Pods[at].ID, nil
	}
	switch {
	case set == nil:
		return "", NoSuchSet{ref}
	case set.Err != nil:
		return "", n.lacksPodOf(ref)
	}
	return set.Spec.Manifest.ID, nil
}

// ownedPodOf is podOf for a set that must have a pod on the node.
func (n orderedNode) ownedPodOf(ref types.SetRef) (types.PodID, error) {
	id, err := n.podOf(ref)
	if err == nil && !n.Pod(id).OwnedBy(ref) {
		err = n.lacksPodOf(ref)
	}
	return id, err
}

func (n orderedNode) lacksPodOf(ref types.SetRef) error {
	return NotFound{fmt.Errorf("%s has no pod on node/%s; this says why: dsfarm explain %[1]s %[2]s", ref, n.Name)}
}

// entry returns one of the node's orders as it is stored.
func (n orderedNode) entry(key string) kv.Entry {
	if at := slices.IndexFunc(n.stored, func(e kv.Entry) bool { return e.Key == key }); at >= 0 {
		return n.stored[at]
	}
	return kv.Entry{Key: key}
}

func (o Operator) nodeChange(node types.NodeName, fields ...Field) Change {
	return Change{Object: "node/" + string(node), Key: o.Client.Prefix().Full(orders.Folder(node)), Result: Updated, Fields: fields}
}

// maxTidied keeps a node's writes within one transaction.
const maxTidied = 20

// tidy deletes orders that have lapsed, but for one key. Neither an agent nor a farm may.
func (n orderedNode) tidy(except string, now time.Time) (ops []kv.Op) {
	for _, entry := range n.stored {
		order, err := orders.Parse(n.Name, entry)
		if err == nil && order.Until.Before(now) && entry.Session == "" && entry.Key != except && len(ops) < maxTidied {
			ops = append(ops, kv.Remove(entry.Key, entry.ModifyIndex))
		}
	}
	return ops
}

const (
	lookEvery = 200 * time.Millisecond
	// cleanUpTimeout bounds the last write of a command, which it makes even if interrupted.
	cleanUpTimeout = 5 * time.Second
)

// await calls look until it has nothing to wait for. That goes into the error at the timeout.
func await(ctx context.Context, timeout time.Duration, look func(context.Context) (awaited string, err error)) error {
	patience, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	last := "Consul has not answered"
	for {
		awaited, err := look(patience)
		if err == nil && awaited != "" {
			last, err = awaited, pace.Sleep(patience, lookEvery)
		}
		switch {
		case err != nil && ctx.Err() == nil && patience.Err() != nil:
			return TimedOut{fmt.Errorf("timed out after %s: %s", timeout, last)}
		case err != nil || awaited == "":
			return err
		}
	}
}

// report returns a pod's health report, which is zero if there is none.
func (o Operator) report(ctx context.Context, node types.NodeName, pod types.PodID) (health nodeinfo.Health, err error) {
	entry, err := o.Client.Get(ctx, keys.Healths.Pod(node, pod))
	if err == nil && entry.Exists() && json.Unmarshal(entry.Value, &health) != nil {
		err = errors.New(o.Client.Prefix().Full(entry.Key) + " is not a health report")
	}
	return health, err
}

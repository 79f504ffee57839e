package agent

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/dsfarm/dsfarm/internal/store/events"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/internal/store/nodeinfo"
)

// heedOperators reads the node's folder of taints, which also holds its orders.
func (a *agent) heedOperators(ctx context.Context) error {
	entries, index, err := a.listAt(ctx, keys.Taints.Folder(a.cfg.Node))
	if err != nil {
		return err
	}
	next, todo := a.ledger.reading(a.cfg.Node, entries, index, time.Now())
	if slices.ContainsFunc(a.ledger.Suspensions, func(s heldSuspension) bool { return !slices.Contains(next.Suspensions, s) }) {
		// The record is read after the orders, so a restore that brought the one has brought the other.
		record, err := a.client.Get(ctx, keys.Nodes.Node(a.cfg.Node))
		if err != nil {
			return err
		}
		next, todo = a.ledger.seeing(decodeRecord(record)).reading(a.cfg.Node, entries, index, time.Now())
	}
	// A pod stores its restart before the ledger does, and knows the order if it comes again.
	for _, order := range todo.restarts {
		event := events.Event{Type: "restarted", Message: fmt.Sprintf("an operator had pod %s restarted", order.Pod)}
		if err := a.runner.Restart(order.Pod, order.Mark()); err != nil {
			event = events.Event{Type: "not_restarted", Message: fmt.Sprintf("pod %s was not restarted as an operator asked: %v", order.Pod, err)}
		}
		a.untold = append(a.untold, event)
	}
	a.keepLedger(next)
	a.runner.Suspend(next.suspensions())
	a.warn(&a.orderWarnings, todo.warnings)
	if a.replying = a.replying || todo.asked; a.replying {
		err = a.reply(ctx, todo.requests)
		a.replying = err != nil || len(todo.requests) > 0
	}
	return errors.Join(err, a.tell(ctx, entries))
}

// keepLedger only logs a failure to save, as saveState does.
func (a *agent) keepLedger(next ledger) {
	a.ledger.ledger = next
	a.faults.note("save what the agent knows of its orders", a.ledger.save())
}

// noteRecord lets the ledger see the node's record as it is stored.
func (a *agent) noteRecord(stored nodeinfo.Node) {
	if next := a.ledger.seeing(stored); !slices.Equal(next.Suspensions, a.ledger.Suspensions) {
		a.keepLedger(next)
		a.heeding.request()
	}
}

// tell adds the restarts, and the changes of taints, to the node's events.
func (a *agent) tell(ctx context.Context, entries []kv.Entry) error {
	names, added := taintEvents(a.state.Taints, keys.Taints.Folder(a.cfg.Node), entries)
	added = append(added, a.untold...)
	if len(added) == 0 {
		return nil
	}
	if err := a.commit(ctx, []kv.Op{a.fence()}, added...); err != nil {
		return err
	}
	a.state.Taints, a.untold = names, nil
	a.saveState()
	return nil
}

// suspensionEvents tells how the suspensions in force differ from those on record.
func suspensionEvents(stored, current []nodeinfo.Suspension) (all []events.Event) {
	for _, s := range current {
		if !slices.ContainsFunc(stored, func(old nodeinfo.Suspension) bool { return old.Mark == s.Mark }) {
			all = append(all, events.Event{Type: "suspended", Message: s.String()})
		}
	}
	for _, old := range stored {
		if !slices.ContainsFunc(current, func(s nodeinfo.Suspension) bool { return s.Pod == old.Pod }) {
			all = append(all, events.Event{Type: "unsuspended", Message: "the suspension of " + old.Subject() + " has ended"})
		}
	}
	return all
}

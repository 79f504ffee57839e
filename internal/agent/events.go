package agent

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dsfarm/dsfarm/internal/store/events"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/internal/store/nodeinfo"
)

// conditionEvents names the event for a condition that turns true, and false.
var conditionEvents = map[nodeinfo.ConditionType]map[bool]string{
	nodeinfo.Ready:         {true: "ready", false: events.NotReady},
	nodeinfo.OutOfDisk:     {true: "out_of_disk", false: "disk_recovered"},
	nodeinfo.InodePressure: {true: "inode_pressure", false: "inodes_recovered"},
}

func conditionEvent(c nodeinfo.Condition) events.Event {
	return events.Event{Type: conditionEvents[c.Type][c.Status], Message: c.Message}
}

// changeEvents tells how a node's record differs from the stored one. They
// commit with the record, so that a retry or a restart repeats none.
func changeEvents(stored, record nodeinfo.Node) []events.Event {
	var all []events.Event
	if stored.BootID != record.BootID && stored.BootID != "" && record.BootID != "" {
		all = append(all, events.Event{Type: "rebooted", Message: "the machine has rebooted; its boot id is now " + record.BootID})
	}
	for _, c := range record.Conditions {
		// A new node's readiness is told when it takes the lock.
		first := c.Type == nodeinfo.Ready && len(stored.Conditions) == 0
		if c.Status != stored.Condition(c.Type).Status && !first {
			all = append(all, conditionEvent(c))
		}
	}
	return append(all, suspensionEvents(stored.Suspensions, record.Suspensions)...)
}

// joinEvent tells of a node that takes its lock, and so was new or down.
func joinEvent(conditions []nodeinfo.Condition) events.Event {
	event := conditionEvent((&nodeinfo.Node{Conditions: conditions}).Condition(nodeinfo.Ready))
	event.Message = "joined: " + event.Message
	return event
}

// taintEvents returns the names of the taints in a node's folder, and tells how
// they differ from the known ones.
func taintEvents(known []string, folder string, entries []kv.Entry) (names []string, all []events.Event) {
	for _, entry := range entries {
		if keys.IsFolder(entry.Key) || strings.HasPrefix(entry.Key, folder+keys.OrdersFolder) {
			continue
		}
		name := strings.TrimPrefix(entry.Key, folder)
		names = append(names, name)
		if slices.Contains(known, name) {
			continue
		}
		event := events.Event{Type: "tainted", Message: fmt.Sprintf("taint %q was added", name)}
		if name == keys.Cordoned {
			event = events.Event{Type: "cordoned", Message: "the node was cordoned"}
		}
		if why := strings.Join(strings.Fields(string(entry.Value)), " "); why != "" {
			event.Message += fmt.Sprintf(": %.200q", why)
		}
		all = append(all, event)
	}
	for _, name := range known {
		switch {
		case slices.Contains(names, name), strings.HasPrefix(name, keys.OrdersFolder):
		case name == keys.Cordoned:
			all = append(all, events.Event{Type: "uncordoned", Message: "the node is no longer cordoned"})
		default:
			all = append(all, events.Event{Type: "untainted", Message: fmt.Sprintf("taint %q was removed", name)})
		}
	}
	return names, all
}

// commit runs a transaction that also adds to the node's events.
func (a *agent) commit(ctx context.Context, ops []kv.Op, added ...events.Event) error {
	if len(added) > 0 {
		history, err := a.client.Get(ctx, keys.NodeEvents(a.cfg.Node))
		if err != nil {
			return err
		}
		for i := range added {
			added[i].Time = time.Now()
		}
		ops = append(ops, kv.Replace(history, events.Append(history.Value, added...)))
	}
	if _, err := a.client.Txn(ctx, ops...); err != nil {
		return err
	}
	for _, event := range added {
		a.log.WithField("event", event.Type).Info(event.Message)
	}
	return nil
}

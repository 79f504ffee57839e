// Package upkeep decides what is to be done for the fleet as a whole, which is the
// leading farm's job: timing nodes that are down, deleting those that have ended,
// and seeing a store that went back through its recovery.
package upkeep

import (
	"fmt"
	"time"

	"github.com/dsfarm/dsfarm/internal/base/pace"
	"github.com/dsfarm/dsfarm/internal/base/words"
	"github.com/dsfarm/dsfarm/internal/fleet"
	"github.com/dsfarm/dsfarm/internal/store/alertbook"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/internal/store/setstate"
	"github.com/dsfarm/dsfarm/pkg/alerting"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// Unmarked returns the nodes for which keys.Downs is wrong: those that have gone
// down, and those that are down no more.
func Unmarked(state *fleet.State, now time.Time) (fallen, risen []types.NodeName) {
	for node := range state.Nodes() {
		switch silent := node.Silent(now); {
		case silent && (node.DownSince == nil || node.DownSince.IsZero()) && types.CheckName(node.Name) == nil:
			fallen = append(fallen, node.Name)
		case !silent && node.DownSince != nil:
			risen = append(risen, node.Name)
		}
	}
	return fallen, risen
}

// MarkDown stores since when a node has been down, so that a farm which starts, and a
// command, can know.
func MarkDown(node types.NodeName, since time.Time) kv.Op {
	return kv.Op{Verb: kv.Set, Key: keys.Downs.Node(node), Value: []byte(setstate.Stamp(since).Format(time.RFC3339Nano))}
}

// MarkUp undoes MarkDown.
func MarkUp(node types.NodeName) kv.Op { return kv.Op{Verb: kv.Delete, Key: keys.Downs.Node(node)} }

// DownFor returns how long a node has been down, and false if it is not, or the
// leading farm has yet to note it.
func DownFor(node *fleet.Node, now time.Time) (time.Duration, bool) {
	if node.DownSince == nil || node.DownSince.IsZero() || !node.Silent(now) {
		return 0, false
	}
	return now.Sub(*node.DownSince), true
}

// recently is how long ago a node must have been up to count toward nodes_down.
const recently = time.Hour

// NodesDown returns the cause for that alert, if more than some of the nodes that
// were up lately have been down for a time. next is when time alone could bring one.
func NodesDown(state *fleet.State, prefix keys.Prefix, above types.Amount, lasting time.Duration, now time.Time) (found []alertbook.Condition, next time.Time) {
	// An open alert keeps its hour, or it would resolve with the nodes still down.
	since := now.Add(-max(recently, 2*lasting))
	if open, ok := state.Alerts.Get(alertbook.Condition{Name: alertbook.NodesDown}.Key()); ok && !open.Resolved {
		since = open.StartsAt.Add(-max(recently, 2*lasting))
	}
	down, waiting := types.NodeSet{}, 0
	for name := range state.MarkedDown() {
		node := state.Node(name)
		suspension := node.Suspension("", now)
		switch downFor, isDown := DownFor(node, now); {
		case !isDown || !counts(node) || node.DownSince.Before(since):
		case suspension != nil:
			next = pace.Earliest(next, suspension.Until)
		case downFor >= lasting:
			down.Add(name)
		default:
			waiting++
			next = pace.Earliest(next, node.DownSince.Add(lasting))
		}
	}
	if len(down) == 0 {
		return nil, next
	}
	total := len(down) + waiting
	for node := range state.Nodes() {
		if counts(node) && node.Reporting(now) {
			total++
		}
	}
	if above.Percent && 100*len(down) <= above.Value*total || !above.Percent && len(down) <= above.Value {
		return nil, next
	}
	names := down.Sorted()
	list, first := words.Some(names), names[0]
	return []alertbook.Condition{{
		Name:    alertbook.NodesDown,
		Nodes:   alertbook.AllOrNone(down.Sorted()),
		Summary: fmt.Sprintf("%d of the %s that were up lately are down: %s", len(down), words.Count(total, "node"), list),
		Description: fmt.Sprintf("They have not reported for %s, so nothing is known of their pods. Check the hosts, their agents and their way to Consul. "+
			"Cordon a node that is down on purpose. Delete those that are gone for good.", lasting),
		Details: map[string]string{"nodes": list},
		Remedies: []alerting.Remedy{
			{Purpose: fmt.Sprintf("see what %s last reported", first), Command: prefix.Command("describe", "node/"+string(first))},
			{Purpose: "see which nodes could be deleted", Command: prefix.Command("delete", "nodes", "--down-for", lasting.String(), "--dry-run")},
		},
	}}, next
}

// counts leaves out the nodes that somebody has written off.
func counts(node *fleet.Node) bool {
	return node.Exists() && !node.Tainted(keys.Cordoned) && (node.Record == nil || !node.Record.Goodbye)
}

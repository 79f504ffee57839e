package plan

import (
	"fmt"
	"slices"
	"time"

	"github.com/dsfarm/dsfarm/internal/fleet"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/internal/store/nodeinfo"
	"github.com/dsfarm/dsfarm/internal/store/status"
	"github.com/dsfarm/dsfarm/pkg/ds"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// observeSelection needs the node's rivals. A node that has the pod stays selected
// while its own labels are in doubt: they are unknown, or its agent is not there to
// correct a record that may have been restored.
func (o *observation) observeSelection(s *subject) {
	if s.spec == noSpec {
		return
	}
	selection := o.node.Selection(s.spec)
	// To hand a pod over is to remove none.
	heir := slices.ContainsFunc(o.rivals, func(rival ds.Rival) bool { return rival.Set.Kind == types.DaemonSet })
	o.presumed = selection.FromNode && !selection.Selected && o.pod.OwnedBy(s.Ref) && (selection.Awaits != "" || !o.node.Alive && !heir)
	o.selected = selection.Selected || o.presumed
}

// maySelect reports whether a spec selects a node, or might if all its labels were known.
func maySelect(spec *types.Spec, node *fleet.Node) bool {
	selection := node.Selection(spec)
	return selection.Selected || selection.Awaits != ""
}

// recordGrace is the least that a pod waits if it is the node's own labels that
// unselect it. In that time an agent corrects a restored record or loses its lock, and
// every other agent reads Consul once, so that the guard judges their changes as one.
func recordGrace(spec *types.Spec, node *fleet.Node) time.Duration {
	if node.Published() == nil || !node.Selection(spec).FromNode {
		return 0
	}
	return node.Record.LockLife() + time.Duration(max(0, node.Published().Interval))*time.Second
}

// losesByRecord reports whether the node's own labels have a part in the loss of its pod.
func (d *decision) losesByRecord(s *subject) bool {
	return d.leaving() && d.node.Selection(s.spec).FromNode
}

// labelChecks fail if the node's labels have changed. Its record changes for other
// reasons too, so that is checked only if it counts.
func labelChecks(node *fleet.Node, recordCounts bool) []kv.Op {
	checks := []kv.Op{kv.Unchanged(keys.NodeLabels.Node(node.Name), node.LabelsIndex)}
	if recordCounts && node.Published() != nil {
		checks = append(checks, kv.Unchanged(keys.Nodes.Node(node.Name), node.RecordIndex))
	}
	return checks
}

// whyUnknown says why a node has not told whether it has a label.
func whyUnknown(node *fleet.Node, key string) string {
	var cause string
	switch published := node.Published(); {
	case node.Record == nil:
		cause = "the node has no agent's record"
	case published == nil:
		cause = "the node's agent is too old to publish labels, or its record cannot be read"
	case published.Interval == 0 && (nodeinfo.MetaLabels.Holds(key) || nodeinfo.ServiceLabels.Holds(key)):
		cause = "the node's agent runs without --labels-from-consul"
	default:
		cause = "the node's agent has not been able to tell yet"
	}
	return fmt.Sprintf("the label %s is not known: %s", key, cause)
}

func presumedDetail(s *subject, d *decision) string {
	if key := d.node.Selection(s.spec).Awaits; key != "" {
		return whyUnknown(d.node, key) + "; the pod stays"
	}
	return "the labels that the node last published do not match, but it is down; the pod stays until it returns or is deleted"
}

func reportPresumed(r *report, o *outcome) {
	if nodes := o.nodes.where(func(d *decision) bool { return d.presumed }); len(nodes) > 0 {
		r.problem(status.UnknownLabels, nodes, fmt.Sprintf("%s: %s", nodes[0].node.Name, presumedDetail(o.set, nodes[0])))
	}
}

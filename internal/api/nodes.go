package api

import (
	"cmp"
	"slices"
	"time"

	"github.com/dsfarm/dsfarm/internal/fleet"
	"github.com/dsfarm/dsfarm/internal/store/nodeinfo"
	"github.com/dsfarm/dsfarm/pkg/labels"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// NodeState sums a node up.
type NodeState string

// The states of a node.
const (
	Ready    NodeState = "ready"
	NotReady NodeState = "not_ready"
	Down     NodeState = "down"
	// NoAgent is a node that no dsfarm agent has run. A P2 preparer may run it.
	NoAgent NodeState = "no_agent"
)

// Node is one host.
type Node struct {
	Name  types.NodeName `json:"name"`
	State NodeState      `json:"state"`
	// Labels are those that operators wrote, and Published the node's own that no
	// operator has overruled. Selectors go by both.
	Labels    labels.Set `json:"labels"`
	Published labels.Set `json:"published_labels,omitempty"`
	// LabelsError is why the labels cannot be read.
	LabelsError string `json:"labels_error,omitempty"`
	// Taints holds why each taint is there, by name.
	Taints map[string]string `json:"taints"`
	// Suspensions are those that the node's agent obeys.
	Suspensions []nodeinfo.Suspension `json:"suspensions,omitempty"`
	Pods        int                   `json:"pods"`
	Agent       *nodeinfo.Node        `json:"agent"`
}

// NodesMatching returns the nodes that exist and match a selector, in name order.
// The empty selector also gives the nodes whose labels cannot be read.
func NodesMatching(state *fleet.State, selector labels.Selector) []*fleet.Node {
	everything := selector.String() == ""
	var nodes []*fleet.Node
	for node := range state.Nodes() {
		if node.Exists() && (everything || node.Labelling.Matches(selector)) {
			nodes = append(nodes, node)
		}
	}
	slices.SortFunc(nodes, func(a, b *fleet.Node) int { return cmp.Compare(a.Name, b.Name) })
	return nodes
}

// StateOf returns a node's state.
func StateOf(node *fleet.Node) NodeState {
	switch {
	case node.Record == nil:
		return NoAgent
	case !node.Alive:
		return Down
	case !node.Record.Condition(nodeinfo.Ready).Status:
		return NotReady
	default:
		return Ready
	}
}

// DescribeNode returns one node. The result stays valid as the state changes.
func DescribeNode(node *fleet.Node) Node {
	d := Node{Name: node.Name, State: StateOf(node), Taints: map[string]string{}, Agent: node.Record}
	d.Labels, d.Published = node.Labelling.Written(), node.Labelling.Published()
	d.Suspensions = node.Suspensions(time.Now())
	if node.LabelsErr != nil {
		d.LabelsError = node.LabelsErr.Error()
	}
	for _, taint := range node.Taints {
		d.Taints[taint.Name] = taint.Why
	}
	for _, pod := range node.Pods {
		if pod.Intent != nil {
			d.Pods++
		}
	}
	return d
}

// Pod is one pod on one node.
type Pod struct {
	Node types.NodeName `json:"node"`
	ID   types.PodID    `json:"id"`
	// Owner is ds/logs, rc/app, or empty.
	Owner  string     `json:"owner"`
	Labels labels.Set `json:"labels,omitempty"`
	// Intent is the revision that should run, and Reality the one that does.
	Intent  types.Revision `json:"intent"`
	Reality types.Revision `json:"reality"`
	// Health is empty if nothing reports on the pod, or its node is down.
	Health   nodeinfo.HealthStatus `json:"health"`
	Restarts int                   `json:"restarts"`
	Message  string                `json:"message,omitempty"`
}

// Pods returns the pods of a node that have an intent, an owner or a reality.
func Pods(node *fleet.Node, now time.Time) []Pod {
	pods := []Pod{}
	for _, pod := range node.Pods {
		owner, owned := pod.Owner()
		if !owned && pod.Intent == nil && pod.Reality == nil {
			continue
		}
		d := Pod{Node: node.Name, ID: pod.ID}
		if owned {
			d.Owner = owner.String()
		}
		if pod.Labels != nil {
			d.Labels = pod.Labels.Set
		}
		if pod.Intent != nil {
			d.Intent = pod.Intent.Revision
		}
		if pod.Reality != nil {
			d.Reality = pod.Reality.Revision
		}
		if node.Down(pod, now) {
			d.Message = "the node is down"
		} else if health := node.Health(pod, now); health != nil {
			d.Health, d.Restarts, d.Message = health.Status, health.Restarts, health.Message
		}
		pods = append(pods, d)
	}
	return pods
}

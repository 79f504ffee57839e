package nodeinfo

import (
	"time"

	"github.com/dsfarm/dsfarm/pkg/types"
)

// FeatureOrders is obeying an operator's orders to suspend, to restart and to send output.
const FeatureOrders types.Feature = "node/orders"

// Mark names one order of an operator's.
type Mark string

// AllStopped is the Message of a suspended pod once it has no process left.
const AllStopped = "suspended"

// Suspension keeps pods stopped for a time.
type Suspension struct {
	// Pod is empty if all of the node's pods are meant.
	Pod    types.PodID `json:"pod,omitempty"`
	Until  time.Time   `json:"until"`
	Reason string      `json:"reason,omitempty"`
	Mark   Mark        `json:"order"`
}

// Covers reports whether the suspension is of a pod, or of its whole node.
func (s Suspension) Covers(pod types.PodID) bool { return s.Pod == "" || s.Pod == pod }

// Subject returns "the node" or "pod NAME".
func (s Suspension) Subject() string {
	if s.Pod == "" {
		return "the node"
	}
	return "pod " + string(s.Pod)
}

// String returns a sentence with no full stop.
func (s Suspension) String() string {
	text := s.Subject() + " is suspended until " + s.Until.UTC().Format(time.RFC3339)
	if s.Reason != "" {
		text += " (" + s.Reason + ")"
	}
	return text
}

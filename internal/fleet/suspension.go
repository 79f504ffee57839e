package fleet

import (
	"time"

	"github.com/dsfarm/dsfarm/internal/store/nodeinfo"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// Suspensions returns those that the node's agent obeys, the whole node's first. An
// order that no agent has taken up is not among them. A live agent says when one has
// ended; for any other, now decides.
func (n *Node) Suspensions(now time.Time) (all []nodeinfo.Suspension) {
	if n.Record == nil {
		return nil
	}
	for _, s := range n.Record.Suspensions {
		if n.Alive || now.Before(s.Until) {
			all = append(all, s)
		}
	}
	return all
}

// Suspension returns the one that keeps a pod stopped longest, or nil. With no pod,
// it returns that of the whole node.
func (n *Node) Suspension(pod types.PodID, now time.Time) (longest *nodeinfo.Suspension) {
	for _, s := range n.Suspensions(now) {
		if s.Covers(pod) && (longest == nil || s.Until.After(longest.Until)) {
			longest = &s
		}
	}
	return longest
}

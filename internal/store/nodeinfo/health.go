// Package nodeinfo holds the values that agents write and farms read: a pod's
// health and a node's record.
package nodeinfo

import (
	"time"

	"github.com/dsfarm/dsfarm/pkg/types"
)

// HealthStatus is the result of a pod's health check.
type HealthStatus string

// P2's health states. Only Passing counts as healthy.
const (
	Passing  HealthStatus = "passing"
	Warning  HealthStatus = "warning"
	Unknown  HealthStatus = "unknown"
	Critical HealthStatus = "critical"
)

// Turn names an agent's request to apply changed secrets. It says nothing of their values.
type Turn string

// Keeping names one spell for which an agent keeps a pod. A farm ends it by that name,
// so a snapshot cannot bring back the end of an earlier one.
type Keeping string

// Health is the value of dsfarm/health/<node>/<pod>. P2's health/<pod>/<node>
// has the same fields up to Expires.
type Health struct {
	ID      types.PodID `json:"Id"`
	Node    types.NodeName
	Service types.PodID
	Status  HealthStatus
	// Time and Expires are on the node's clock.
	Time    time.Time
	Expires time.Time

	// Revision is the revision that Status describes.
	Revision types.Revision `json:",omitempty"`
	Restarts int
	Message  string `json:",omitempty"`
	// Steady is set once the pod has been passing for the min_ready in its intent's
	// stamp, and is that many seconds. It shows that the agent outlived that time.
	Steady int `json:",omitempty"`
	// Kept is set while the agent does not follow the pod's intent, or the lack of
	// one, because the store has gone back.
	Kept Keeping `json:",omitempty"`
	// NoProcess is set if the pod has nothing to run, and its manifest does not say so.
	NoProcess bool `json:",omitempty"`
	// Asks is set while the pod's secrets have changed, and the agent waits for an
	// intent with this turn before it applies them.
	Asks Turn `json:",omitempty"`
	// Suspended is set while an operator has the pod stopped.
	Suspended bool `json:",omitempty"`
	// Restarted is the last order to restart for which the pod has been stopped.
	Restarted Mark `json:",omitempty"`
}

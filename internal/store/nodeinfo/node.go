package nodeinfo

import (
	"time"

	"github.com/dsfarm/dsfarm/pkg/types"
)

// ConditionType names something that is true of a node or not.
type ConditionType string

// The conditions that an agent reports.
const (
	Ready         ConditionType = "Ready"
	OutOfDisk     ConditionType = "OutOfDisk"
	InodePressure ConditionType = "InodePressure"
)

// Condition is one of a node's conditions.
type Condition struct {
	Type           ConditionType `json:"type"`
	Status         bool          `json:"status"`
	Reason         string        `json:"reason"`
	Message        string        `json:"message"`
	LastTransition time.Time     `json:"last_transition"`
}

// Capacity is what a node offers to pods. Zero means unknown, and limits nothing.
type Capacity struct {
	MilliCPUs   int64 `json:"milli_cpus"`
	MemoryBytes int64 `json:"memory_bytes"`
}

// Keyring is the keys whose signatures an agent takes. It is empty if their file cannot be used.
type Keyring struct {
	Fingerprints []string `json:"fingerprints,omitempty"`
}

// Node is the value of dsfarm/nodes/<node>.
type Node struct {
	Conditions []Condition `json:"conditions"`
	Capacity   Capacity    `json:"capacity"`
	// LimitsEnforced says whether pods' cgroup limits take effect on this node.
	LimitsEnforced bool     `json:"limits_enforced"`
	Addresses      []string `json:"addresses,omitempty"`
	MachineID      string   `json:"machine_id,omitempty"`
	BootID         string   `json:"boot_id,omitempty"`
	Kernel         string   `json:"kernel,omitempty"`
	OS             string   `json:"os,omitempty"`
	AgentVersion   string   `json:"agent_version,omitempty"`
	// Arch and Address are what a manifest's node.arch and node.address stand for.
	Arch    string `json:"arch,omitempty"`
	Address string `json:"address,omitempty"`
	// Published is nil if the agent is older than labels from the node.
	Published *Published `json:"published,omitempty"`
	// Features is what the agent can do, sorted. Read it through AgentFeatures or Lacks.
	Features []types.Feature `json:"features,omitempty"`
	// Keyring is nil unless the agent checks signatures.
	Keyring *Keyring `json:"keyring,omitempty"`
	// ForgetAfter, unless zero, is how many seconds the node must be down for the
	// leading farm to delete it. Goodbye is set when such a node's agent is told to stop.
	ForgetAfter int  `json:"forget_after_seconds,omitempty"`
	Goodbye     bool `json:"goodbye,omitempty"`
	// SessionTTL is that of the agent's lock, in seconds. Read it through LockLife.
	SessionTTL int `json:"session_ttl_seconds,omitempty"`
	// Suspensions are those that the agent obeys.
	Suspensions []Suspension `json:"suspensions,omitempty"`
	// Registered is when the record was created.
	Registered time.Time `json:"registered,omitzero"`
	// Warnings are what an operator should know: facts that could not be read,
	// limits that are not enforced, pods kept from another cluster.
	Warnings []string `json:"warnings,omitempty"`
}

// Condition returns the condition of one type; if it is not reported, one that
// is false.
func (n *Node) Condition(kind ConditionType) Condition {
	for _, c := range n.Conditions {
		if c.Type == kind {
			return c
		}
	}
	return Condition{Type: kind}
}

// leastSessionTTL is in seconds, and is that of every agent that names none.
const leastSessionTTL = 10

// LockLife returns the longest that the agent's lock outlasts the agent. One that is
// still held so long after some moment shows that the agent outlived that moment.
func (n *Node) LockLife() time.Duration {
	return time.Duration(2*max(n.SessionTTL, leastSessionTTL)+1) * time.Second
}

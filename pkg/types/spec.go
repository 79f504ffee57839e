package types

import (
	"strconv"
	"time"

	"github.com/dsfarm/dsfarm/pkg/labels"
)

// Spec holds the fields that daemon sets and replication controllers share,
// with defaults filled in. docs/specs.md describes each one.
type Spec struct {
	ID          SetID
	ClusterName string
	Disabled    bool
	Manifest    Manifest
	// Overrides give some nodes another manifest. The first that matches a node is used.
	Overrides []Override `json:",omitempty"`

	// Selector is node_selector and node_affinity together.
	Selector labels.Selector
	// NodeName, unless empty, limits the set to that one node.
	NodeName    NodeName
	Tolerations []string

	MaxRemovals  Amount
	RemovalGrace time.Duration

	MinHealth int
	// Timeout is how long a pod may take to become available. Zero is no limit.
	Timeout time.Duration
	Rollout Rollout
	Waves   Waves  `json:",omitzero"`
	Alerts  Alerts `json:",omitzero"`

	// Warnings are things in the spec that are accepted but look like mistakes.
	Warnings []string
}

// Alerts holds what a set adds to the alerts about it.
type Alerts struct {
	Labels     labels.Set
	RunbookURL string
}

// Override is one item of a spec's overrides.
type Override struct {
	When labels.Selector
	// Manifest is the whole manifest of the nodes that match.
	Manifest Manifest
	// Text is the item itself, as YAML.
	Text string
}

// Selects reports whether the set's pod belongs on a node with these labels.
func (s *Spec) Selects(node NodeName, set labels.Set) bool {
	return (s.NodeName == "" || s.NodeName == node) && s.Selector.Matches(set)
}

// Rollout says how a changed manifest reaches the nodes.
type Rollout struct {
	MaxUnavailable Amount
	MinReady       time.Duration
	// Canary is the number of nodes that go first. With CanaryPercent, a share of the
	// nodes that are up, it is the least.
	Canary, CanaryPercent int
	// ManualPromote makes a canary wait for an operator.
	ManualPromote    bool
	MaxStarting      int
	ProgressDeadline time.Duration
	AutoRollback     bool
	Paused           bool
}

// Waves holds the fields of rollout that say which nodes go when.
type Waves struct {
	// By is the label whose values are updated one at a time, or empty.
	By string
	// Order holds the values that go first.
	Order []string
	// Bake is how long the canary, and each wave, must stay available before the next.
	Bake time.Duration
	// CanarySelector is nil if any node may be the canary.
	CanarySelector *labels.Selector
}

// CanarySize returns the canary as the spec gives it.
func (r Rollout) CanarySize() Amount {
	if r.CanaryPercent > 0 {
		return Amount{Value: r.CanaryPercent, Percent: true}
	}
	return Amount{Value: r.Canary}
}

// Amount is a number of pods: a count, or a percentage of some total.
type Amount struct {
	Value   int
	Percent bool
}

// Of returns the count that the amount stands for. A percentage rounds up.
func (a Amount) Of(total int) int {
	if !a.Percent {
		return a.Value
	}
	return (total*a.Value + 99) / 100
}

// String returns the amount as a spec spells it: 3 or 10%.
func (a Amount) String() string {
	if a.Percent {
		return strconv.Itoa(a.Value) + "%"
	}
	return strconv.Itoa(a.Value)
}

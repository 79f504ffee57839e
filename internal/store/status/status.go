// Package status is the value of dsfarm/status/<kind>/<id>, and the words in
// which dsfarm says why a node has a pod or lacks one.
package status

import (
	"bytes"
	"encoding/json"
	"maps"

	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/pkg/alerting"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// State sums a set up. It is the first of these that applies.
type State string

// The states of a set.
const (
	Frozen      State = "frozen"
	Invalid     State = "invalid"
	Disabled    State = "disabled"
	Held        State = "held"
	InContest   State = "contended"
	Stalled     State = "stalled"
	RolledBack  State = "rolled_back"
	Paused      State = "paused"
	Unreported  State = "unreported"
	Degraded    State = "degraded"
	Progressing State = "progressing"
	Converged   State = "converged"
)

// Reason is where one node stands with one set.
type Reason string

// Gates hold back a new pod.
const (
	NotReady           Reason = "not_ready"
	OutOfDisk          Reason = "out_of_disk"
	InodePressure      Reason = "inode_pressure"
	Cordoned           Reason = "cordoned"
	Tainted            Reason = "tainted"
	InsufficientCPU    Reason = "insufficient_cpu"
	InsufficientMemory Reason = "insufficient_memory"
	PortConflict       Reason = "port_conflict"
	Unsupported        Reason = "unsupported"
	MissingValue       Reason = "missing_value"
	Requires           Reason = "requires"
	// Suspended is also the reason of a pod that an operator has had stopped.
	Suspended Reason = "suspended"
)

// The other reasons for a node.
const (
	NotSelected   Reason = "not_selected"
	InvalidLabels Reason = "invalid_labels"
	Contended     Reason = "contended"
	Waiting       Reason = "waiting"
	Deferred      Reason = "deferred"
	Starting      Reason = "starting"
	Unhealthy     Reason = "unhealthy"
	Running       Reason = "running"
	Removing      Reason = "removing"
	Required      Reason = "required"
	RemovalHeld   Reason = "removal_held"
	Rewound       Reason = "rewound"
)

// Reasons that only a Problem has. A problem that raises an alert has the
// alert's name as its reason.
const (
	Empty           Reason = "empty"
	SpecWarning     Reason = "spec_warning"
	InvalidApproval Reason = "invalid_approval"
	WriteFailed     Reason = "write_failed"
	NoNodes         Reason = "no_nodes"
	NoProcess       Reason = "no_process"
	UnknownLabels   Reason = "unknown_labels"
	RequiresCycle   Reason = "requires_cycle"
	RequiresUnknown Reason = "requires_unknown"
	AwaitsPromotion Reason = "awaiting_promotion"
)

// IsGate reports whether the reason is one of the gates.
func (r Reason) IsGate() bool {
	switch r {
	case NotReady, OutOfDisk, InodePressure, Cordoned, Tainted, InsufficientCPU, InsufficientMemory, PortConflict, Unsupported, MissingValue, Requires, Suspended:
		return true
	default:
		return false
	}
}

// LacksRoom reports whether the reason is a gate that other pods' claims close.
func (r Reason) LacksRoom() bool {
	return r == InsufficientCPU || r == InsufficientMemory || r == PortConflict
}

// Status is what the farm that serves a set says of it.
type Status struct {
	State State `json:"state"`
	// ObservedIndex is the ModifyIndex of the spec that this describes, or zero
	// if the spec is gone.
	ObservedIndex kv.Index       `json:"observed_index"`
	Revision      types.Revision `json:"revision"`
	PodID         types.PodID    `json:"pod_id"`
	Farm          string         `json:"farm"`

	Desired   int `json:"desired"`
	Scheduled int `json:"scheduled"`
	Updated   int `json:"updated"`
	Available int `json:"available"`

	// MaxUnavailable is the rollout's budget in pods, and Charged the number of
	// pods that have been unavailable since it reached them.
	MaxUnavailable int `json:"max_unavailable"`
	Charged        int `json:"charged"`
	// Canary is set while Revision is limited to the canary nodes.
	Canary   bool           `json:"canary,omitempty"`
	LastGood types.Revision `json:"last_good,omitempty"`
	// RolledBackFrom is the spec's revision, when Revision is the last good one.
	RolledBackFrom types.Revision `json:"rolled_back_from,omitempty"`

	// Waves is set while a rollout with rollout.by is under way.
	Waves Waves `json:"waves,omitzero"`
	Bake  Bake  `json:"bake,omitzero"`

	Reasons  map[Reason]int `json:"reasons"`
	Problems []Problem      `json:"problems"`
	Timers   Timers         `json:"timers,omitzero"`
}

// Timers says what only the farm can know, because it has watched the clock. With
// it, a plan that is made elsewhere agrees with the farm's.
type Timers struct {
	// InMinReady are the pods that pass their check, and have not for min_ready.
	InMinReady Sample `json:"in_min_ready,omitzero"`
	// TimedOut have been unavailable for the set's timeout.
	TimedOut Sample `json:"timed_out,omitzero"`
	// PastGrace have been unselected for removal_grace.
	PastGrace Sample `json:"past_grace,omitzero"`
	// Unheard are replicas on nodes that have not reported at all in replace_after.
	Unheard Sample `json:"unheard,omitzero"`
}

// Sample counts some nodes, and names the first MaxProblemNodes in name order.
type Sample struct {
	Count int              `json:"count"`
	Nodes []types.NodeName `json:"nodes"`
}

// Add counts a node, which must come after the others in name order.
func (s *Sample) Add(node types.NodeName) {
	s.Count++
	if len(s.Nodes) < MaxProblemNodes {
		s.Nodes = append(s.Nodes, node)
	}
}

// Decode returns a stored status, or the zero one if the value is none.
func Decode(value []byte) Status {
	var st Status
	if json.Unmarshal(value, &st) != nil {
		return Status{}
	}
	return st
}

// DiffersOnlyInCensus reports whether a stored status is st, but for its count of the
// nodes that the set does not select.
func (st *Status) DiffersOnlyInCensus(stored []byte) bool {
	same := *st
	same.Reasons = maps.Clone(st.Reasons)
	delete(same.Reasons, NotSelected)
	if n := Decode(stored).Reasons[NotSelected]; n > 0 && same.Reasons != nil {
		same.Reasons[NotSelected] = n
	}
	return bytes.Equal(Encode(same), stored)
}

// Problem is something that an operator should look at.
type Problem struct {
	Reason Reason `json:"reason"`
	// Message says what to do.
	Message string `json:"message"`
	// Nodes holds the first MaxProblemNodes, in name order.
	Nodes []types.NodeName `json:"nodes,omitempty"`
	// Remedies has the safest first.
	Remedies []alerting.Remedy `json:"remedies,omitempty"`
}

// Bounds that keep a status small whatever the fleet.
const (
	MaxProblems     = 20
	MaxProblemNodes = 20
)

// Encode returns a value as indented JSON for a person to read: selectors and
// commands keep their <, > and &.
func Encode[T any](value T) []byte {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(value); err != nil {
		panic(err) // only a type that JSON cannot hold fails
	}
	return bytes.TrimSuffix(out.Bytes(), []byte("\n"))
}

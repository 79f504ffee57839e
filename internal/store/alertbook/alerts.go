// Package alertbook is the life cycle of a stored alert, as pure functions: a
// condition opens a record under dsfarm/alerts/, the end of the condition marks
// it resolved, and the record goes once every sender has been told.
package alertbook

import (
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/dsfarm/dsfarm/internal/base/words"
	"github.com/dsfarm/dsfarm/internal/store/cluster"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/internal/store/status"
	"github.com/dsfarm/dsfarm/pkg/alerting"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// Name is the kind of an alert.
type Name string

// The alerts that dsfarm raises.
const (
	Contention        Name = "contention"
	Overlap           Name = "overlap"
	RemovalsHeld      Name = "removals_held"
	RolloutStalled    Name = "rollout_stalled"
	NotEnoughNodes    Name = "not_enough_nodes"
	PodsUnavailable   Name = "pods_unavailable"
	InvalidSpec       Name = "invalid_spec"
	InvalidLabels     Name = "invalid_labels"
	RolledBack        Name = "rolled_back"
	ReplicaStranded   Name = "replica_stranded"
	StateLost         Name = "state_lost"
	CrashLooping      Name = "crash_looping"
	NodesDown         Name = "nodes_down"
	StoreRewound      Name = "store_rewound"
	ConsulUnreachable Name = "consul_unreachable"
)

// Severity returns how urgent an alert of this kind is.
func (n Name) Severity() alerting.Severity {
	switch n {
	case Overlap, InvalidSpec, InvalidLabels, RolledBack, ReplicaStranded:
		return alerting.Warning
	default:
		return alerting.Critical
	}
}

// Condition is a cause for an alert that holds now.
type Condition struct {
	Name Name
	// Sets are the sets that it concerns, in order.
	Sets []types.SetRef
	// Nodes are all the nodes that it is about, in order. It is empty if there are over MaxNodes.
	Nodes []types.NodeName
	// Summary is one line; Description says what to do.
	Summary, Description string
	Details              map[string]string
	Remedies             []alerting.Remedy
}

// MaxNodes keeps a record small whatever the fleet.
const MaxNodes = 100

// AllOrNone returns the Nodes of a condition. A part of them would let a silence of
// that part cover the rest.
func AllOrNone(nodes []types.NodeName) []types.NodeName {
	if len(nodes) > MaxNodes {
		return nil
	}
	return nodes
}

func (c Condition) path() string {
	parts := []string{string(c.Name)}
	for _, set := range c.Sets {
		parts = append(parts, keys.Spec(set))
	}
	return strings.Join(parts, "/")
}

// Key returns the Consul key of the condition's record.
func (c Condition) Key() string { return string(keys.Alerts) + c.path() }

// Alert returns the condition as it is sent. Its texts quote what users wrote, so each
// has its control characters spelt out, line breaks too.
func (c Condition) Alert(id cluster.ID, source string, since time.Time) alerting.Alert {
	var details map[string]string
	if len(c.Details) > 0 {
		details = map[string]string{}
	}
	for name, value := range c.Details {
		details[words.Safe(name)] = words.Safe(value)
	}
	return alerting.Alert{
		Key:         words.Safe("dsfarm/" + string(id) + "/" + c.path()),
		Name:        string(c.Name),
		Severity:    c.Name.Severity(),
		Summary:     words.Safe(c.Summary),
		Description: words.Safe(c.Description),
		Source:      source,
		Details:     details,
		Remedies:    c.Remedies,
		StartsAt:    since.UTC().Truncate(time.Millisecond),
	}
}

// Receipt is the last thing that one sender was told of an alert.
type Receipt string

// The receipts.
const (
	Triggered Receipt = "triggered"
	Resolved  Receipt = "resolved"
)

// Record is a value under dsfarm/alerts/.
type Record struct {
	alerting.Alert
	Sets  []types.SetRef   `json:"sets,omitempty"`
	Nodes []types.NodeName `json:"nodes,omitempty"`
	// Owner is the set whose farm keeps the record true. The leader keeps a
	// record that has none.
	Owner types.SetRef `json:"owner,omitzero"`
	// Audiences and Deliveries are empty until the leader has decided where the alert goes,
	// which waits while it is silenced.
	Audiences  []Audience `json:"audiences,omitempty"`
	Deliveries []Delivery `json:"deliveries,omitempty"`
	// Group is set if the record is no alert of its own, but stands for those that this destination gets as one.
	Group DestinationID `json:"group,omitempty"`
	// Receipts is by sender name.
	Receipts map[string]Receipt `json:"receipts,omitempty"`
}

// Stored is a record with the key that it came from.
type Stored struct {
	Record
	Entry kv.Entry
}

// Decode reads a record. A value that is not one gives false.
func Decode(entry kv.Entry) (Stored, bool) {
	stored := Stored{Entry: entry}
	err := json.Unmarshal(entry.Value, &stored.Record)
	return stored, err == nil && stored.Key != ""
}

// Op returns the write that stores the record over the one it was read from.
func (s Stored) Op() kv.Op { return kv.Replace(s.Entry, status.Encode(s.Record)) }

// Condition returns the cause as the record has it.
func (r Record) Condition() Condition {
	return Condition{Name: Name(r.Name), Sets: r.Sets, Nodes: r.Nodes, Summary: r.Summary, Description: r.Description, Details: r.Details, Remedies: r.Remedies}
}

// Concerns reports whether the alert is about any of the sets.
func (r Record) Concerns(sets ...types.SetRef) bool {
	return slices.ContainsFunc(r.Sets, func(set types.SetRef) bool { return slices.Contains(sets, set) })
}

// Due returns what a sender has yet to be told, if anything. An alert that ended
// before it could be sent is still triggered first: it did happen.
func (r Record) Due(sender string) (alerting.Alert, Receipt, bool) {
	alert := r.Alert
	switch receipt := r.Receipts[sender]; {
	case receipt == "" || receipt == Resolved && !r.Resolved:
		alert.Resolved = false
		return alert, Triggered, true
	case receipt == Triggered && r.Resolved:
		return alert, Resolved, true
	default:
		return alert, receipt, false
	}
}

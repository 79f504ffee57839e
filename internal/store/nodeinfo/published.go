package nodeinfo

import (
	"slices"
	"strings"

	"github.com/dsfarm/dsfarm/pkg/labels"
)

// The labels that every agent publishes.
const (
	LabelArch     = "dsfarm.io/arch"
	LabelOS       = "dsfarm.io/os"
	LabelCPUs     = "dsfarm.io/cpus"
	LabelMemoryGB = "dsfarm.io/memory_gb"
	LabelAgent    = "dsfarm.io/agent"
)

// Family is the start of the keys that come from one read of the node's Consul agent.
type Family string

// The families.
const (
	MetaLabels    Family = "meta.consul.io/"
	ServiceLabels Family = "service.consul.io/"
)

// Holds reports whether a key is of the family.
func (f Family) Holds(key string) bool { return strings.HasPrefix(key, string(f)) }

// MaxServiceLabels is the most services that a node publishes. Consul itself allows 64 keys of node meta.
const MaxServiceLabels = 256

// Publishable reports whether a node may give itself a label. Any other key is the operators' alone.
func Publishable(key string) bool {
	switch key {
	case LabelArch, LabelOS, LabelCPUs, LabelMemoryGB, LabelAgent:
		return true
	default:
		return MetaLabels.Holds(key) || ServiceLabels.Holds(key)
	}
}

// Published is what a node says of itself in labels. A nil one knows nothing.
type Published struct {
	Labels labels.Set `json:"labels"`
	// Complete are the families of which Labels has every key that the node has.
	Complete []Family `json:"complete,omitempty"`
	// Interval is the number of seconds between two reads of the node's Consul agent.
	Interval int `json:"interval_seconds,omitempty"`
}

// Knows reports whether the node has told a label's value, or that it has none.
func (p *Published) Knows(key string) bool {
	if p == nil {
		return false
	}
	_, has := p.Labels[key]
	return has || slices.ContainsFunc(p.Complete, func(f Family) bool { return f.Holds(key) })
}

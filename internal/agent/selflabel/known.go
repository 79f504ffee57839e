// Package selflabel works out the labels that a node publishes: facts about its machine,
// and what its Consul agent says.
package selflabel

import (
	"maps"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dsfarm/dsfarm/internal/store/nodeinfo"
	"github.com/dsfarm/dsfarm/pkg/labels"
)

// Known is what the node's Consul agent last said. It outlasts a restart, and its
// parts are replaced whole.
type Known struct {
	// Meta is nil until it has been read.
	Meta map[string]string `json:"meta"`
	// Services are names, in order. AllServices is set once there is known to be no other.
	Services    []string `json:"services,omitempty"`
	AllServices bool     `json:"all_services,omitempty"`
}

// Machine is what an agent knows without Consul.
type Machine struct {
	Arch, AgentVersion string
	Capacity           nodeinfo.Capacity
}

const gibibyte = 1 << 30

// unselectable matches what a selector's value cannot hold.
var unselectable = regexp.MustCompile(`[^\w.-]+`)

// Publish returns the labels for a node's record. interval is zero if Consul is not read.
func Publish(m Machine, k Known, interval time.Duration) *nodeinfo.Published {
	p := &nodeinfo.Published{Interval: int((interval + time.Second - 1) / time.Second), Labels: labels.Set{
		nodeinfo.LabelArch:  m.Arch,
		nodeinfo.LabelOS:    runtime.GOOS,
		nodeinfo.LabelCPUs:  strconv.FormatInt(m.Capacity.MilliCPUs/1000, 10),
		nodeinfo.LabelAgent: strings.Trim(unselectable.ReplaceAllString(m.AgentVersion, "_"), "_.-"),
	}}
	if bytes := m.Capacity.MemoryBytes; bytes > 0 {
		// To the nearest, since a kernel reports a little less than is fitted.
		p.Labels[nodeinfo.LabelMemoryGB] = strconv.FormatInt((bytes/(gibibyte/2)+1)/2, 10)
	}
	for key, value := range k.Meta {
		p.Labels[string(nodeinfo.MetaLabels)+key] = value
	}
	for _, name := range k.Services {
		p.Labels[string(nodeinfo.ServiceLabels)+name] = "true"
	}
	if k.Meta != nil {
		p.Complete = append(p.Complete, nodeinfo.MetaLabels)
	}
	if k.AllServices {
		p.Complete = append(p.Complete, nodeinfo.ServiceLabels)
	}
	return p
}

func (k Known) equal(other Known) bool {
	return (k.Meta == nil) == (other.Meta == nil) && maps.Equal(k.Meta, other.Meta) &&
		k.AllServices == other.AllServices && slices.Equal(k.Services, other.Services)
}

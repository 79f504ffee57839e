package fleet

import (
	"cmp"
	"slices"
	"time"

	"github.com/dsfarm/dsfarm/internal/spec/blueprint"
	"github.com/dsfarm/dsfarm/internal/spec/manifest"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/internal/store/nodeinfo"
	"github.com/dsfarm/dsfarm/pkg/labels"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// Node is all that Consul holds about one host.
type Node struct {
	Name types.NodeName
	// Labels is Labelling.All: the written and the published labels together. It is nil
	// if LabelsErr is set. Try a selector with Labelling, which knows what is unknown.
	Labels      labels.Set
	Labelling   *Labelling
	LabelsErr   error
	LabelsIndex kv.Index

	// Record is nil unless a dsfarm agent runs, or ran, the node.
	Record      *nodeinfo.Node
	RecordIndex kv.Index
	Alive       bool
	epoch       uint32
	// AliveIndex is that of the node's dsfarm/alive/ key, held or not.
	AliveIndex kv.Index
	// DownSince is nil unless the leading farm has noted that the node is down. It
	// is the zero time if that note cannot be read.
	DownSince *time.Time
	// Taints is in name order.
	Taints []Taint
	// Claims is the node's dsfarm/claims/ key, or nil.
	Claims *kv.Entry
	// Pods is in id order.
	Pods []*Pod
}

// Taint is an operator's mark that keeps new pods off a node.
type Taint struct {
	Name, Why string
}

// Exists reports whether the node has a labels/node/ key.
func (n *Node) Exists() bool { return n.LabelsIndex != 0 }

// Readable reports whether the node exists and its labels can be used.
func (n *Node) Readable() bool { return n.Exists() && n.LabelsErr == nil }

// SelectedBy reports whether spec's pod is known to belong on the node.
func (n *Node) SelectedBy(spec *types.Spec) bool {
	return n.Readable() && spec.Selects(n.Name, n.Labels) && n.Labelling.Awaits(spec.Selector) == ""
}

// Has reports whether the node has an agent with a feature.
func (n *Node) Has(feature types.Feature) bool {
	return n.Record != nil && slices.Contains(n.Record.AgentFeatures(), feature)
}

// Arch returns the node's architecture, if its agent has said.
func (n *Node) Arch() manifest.Arch {
	if n.Record == nil {
		return ""
	}
	return manifest.Arch(n.Record.Arch)
}

// Tainted reports whether the node has the named taint.
func (n *Node) Tainted(name string) bool {
	return slices.ContainsFunc(n.Taints, func(t Taint) bool { return t.Name == name })
}

// noPod stands for every pod that no key mentions.
var noPod = &Pod{}

// Pod returns what is known of a pod on the node. It is never nil.
func (n *Node) Pod(id types.PodID) *Pod {
	if i, ok := n.findPod(id); ok {
		return n.Pods[i]
	}
	return noPod
}

func (n *Node) findPod(id types.PodID) (int, bool) {
	return slices.BinarySearchFunc(n.Pods, id, func(p *Pod, id types.PodID) int { return cmp.Compare(p.ID, id) })
}

// copyFor returns a node whose lists can be changed. Their pods are still shared.
func (n *Node) copyFor(epoch uint32) *Node {
	c := *n
	c.epoch, c.Taints, c.Pods = epoch, slices.Clone(n.Taints), slices.Clone(n.Pods)
	return &c
}

// Empty reports whether no key mentions the node.
func (n *Node) Empty() bool {
	return !n.Exists() && n.Record == nil && n.AliveIndex == 0 && n.DownSince == nil && len(n.Taints) == 0 && n.Claims == nil && len(n.Pods) == 0
}

// Pod is all that Consul holds about one pod id on one node.
type Pod struct {
	ID types.PodID
	// Intent is nil if the key is absent, and Unreadable if it is no manifest.
	Intent       *blueprint.Manifest
	IntentIndex  kv.Index
	Labels       *PodLabels
	LabelsIndex  kv.Index
	Reality      *blueprint.Manifest
	RealityIndex kv.Index

	agentHealth, p2Health *Health
	// reportedAt is ReportedAt in milliseconds. It is kept out of Health, which pods share.
	reportedAt int64
}

// Unreadable stands for a value that is not a manifest. It has no revision.
var Unreadable = &blueprint.Manifest{}

// Owner returns the set that the pod's labels name, if any.
func (p *Pod) Owner() (types.SetRef, bool) {
	if p.Labels == nil {
		return types.SetRef{}, false
	}
	return p.Labels.Owner, p.Labels.Owner.ID != ""
}

// OwnedBy reports whether set is the pod's owner.
func (p *Pod) OwnedBy(set types.SetRef) bool { return p.Labels != nil && p.Labels.Owner == set }

// ReportedByP2 reports whether the pod has a key in P2's health tree, expired or not.
func (p *Pod) ReportedByP2() bool { return p.p2Health != nil }

func (p *Pod) empty() bool { return *p == Pod{ID: p.ID} }

// PodLabels is a value under labels/pod/. Equal values share one PodLabels.
type PodLabels struct {
	Set labels.Set
	// Owner has no ID if the pod has no owner. P2 can leave both kinds of owner
	// label on one pod; the daemon set is then the owner.
	Owner types.SetRef
	Err   error
}

// Health is the part of a health report that planning uses.
type Health struct {
	Status   nodeinfo.HealthStatus
	Revision types.Revision
	Restarts int
	Message  string
	// Steady, Kept, NoProcess, Suspended and Asks are as in nodeinfo.Health.
	Steady               time.Duration
	Kept                 nodeinfo.Keeping
	NoProcess, Suspended bool
	Asks                 nodeinfo.Turn
	// Expires is on this machine's clock, or zero for never.
	Expires time.Time
}

// Health returns the pod's health as the node's agent or, on a node that has
// none, P2's preparer reports it. It is nil if there is no unexpired report.
func (n *Node) Health(p *Pod, now time.Time) *Health {
	if n.Record != nil {
		return p.agentHealth
	}
	if h := p.p2Health; h != nil && (h.Expires.IsZero() || now.Before(h.Expires)) {
		return h
	}
	return nil
}

// Down reports whether the node has stopped reporting on a pod. A node that
// never reported is not down.
func (n *Node) Down(p *Pod, now time.Time) bool {
	if n.Record != nil {
		return !n.Alive
	}
	return p.Reality != nil && n.Health(p, now) == nil
}

// Silent reports whether the node as a whole has stopped reporting.
func (n *Node) Silent(now time.Time) bool {
	if n.Record != nil {
		return !n.Alive
	}
	return slices.ContainsFunc(n.Pods, func(p *Pod) bool { return n.Down(p, now) }) && !n.Reporting(now)
}

// Reporting reports whether the node has a live agent, or a preparer that reports.
func (n *Node) Reporting(now time.Time) bool {
	return n.Alive || n.Record == nil && slices.ContainsFunc(n.Pods, func(p *Pod) bool { return n.Health(p, now) != nil })
}

// Keeps reports whether the node's agent is leaving a pod as it is, because the store
// has gone back. What it runs is then in the pod's Reality.
func (n *Node) Keeps(p *Pod) bool {
	return n.Alive && p.Keeping() != "" && p.Reality != nil && p.Reality.ID == p.ID
}

// Keeping returns the name under which the agent last said that it keeps the pod, if it did.
func (p *Pod) Keeping() nodeinfo.Keeping {
	if p.agentHealth == nil {
		return ""
	}
	return p.agentHealth.Kept
}

// Released returns the keeping that the pod's keys.RecoverLabel ends, if it has one.
func (p *Pod) Released() nodeinfo.Keeping {
	if p.Labels == nil {
		return ""
	}
	return nodeinfo.Keeping(p.Labels.Set[keys.RecoverLabel])
}

func (p *Pod) inRewind() bool { return p.Keeping() != "" || p.Released() != "" }

// Unheard reports whether nothing shows that the node has ever had an agent or a
// preparer, as with a name that is a typing mistake.
func (n *Node) Unheard(p *Pod) bool {
	return n.Record == nil && p.Reality == nil && p.p2Health == nil && n.Pod(keys.PreparerPod).Intent == nil
}

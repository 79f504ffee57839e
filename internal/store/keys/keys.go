// Package keys is the layout of Consul KV: P2's trees, and dsfarm's own under
// dsfarm/. Every key here is relative to the --prefix folder.
package keys

import (
	"strings"

	"github.com/dsfarm/dsfarm/pkg/types"
)

// Tree is a prefix that is listed and watched as a whole.
type Tree string

// P2's trees.
const (
	DaemonSets      Tree = "daemon_sets/"
	Controllers     Tree = "replication_controllers/"
	NodeLabels      Tree = "labels/node/"
	PodLabels       Tree = "labels/pod/"
	Intents         Tree = "intent/"
	Realities       Tree = "reality/"
	P2Healths       Tree = "health/"
	DaemonSetLocks  Tree = "lock/daemon_sets/"
	ControllerLocks Tree = "lock/replication_controllers/"
)

// dsfarm's trees.
const (
	Statuses    Tree = "dsfarm/status/"
	Revisions   Tree = "dsfarm/revisions/"
	Alerts      Tree = "dsfarm/alerts/"
	Events      Tree = "dsfarm/events/"
	Claims      Tree = "dsfarm/claims/"
	Approvals   Tree = "dsfarm/approvals/"
	Taints      Tree = "dsfarm/taints/"
	Nodes       Tree = "dsfarm/nodes/"
	Alives      Tree = "dsfarm/alive/"
	Healths     Tree = "dsfarm/health/"
	Farms       Tree = "dsfarm/farms/"
	NodesEvents Tree = Events + "node/"
	// Downs says since when each silent node has been so.
	Downs Tree = "dsfarm/revisions/down/"
	// Silences says which alerts are not to be sent, and until when.
	Silences Tree = Approvals + "silence/"
)

// Single keys. Each can be watched as a Tree of one.
const (
	Cluster = "dsfarm/cluster"
	Leader  = "dsfarm/leader"
	// Deletions lists the specs that vanished lately.
	Deletions = "dsfarm/revisions/deletions"
)

// Single keys inside those trees.
const (
	// Forgotten lists the nodes that were deleted lately.
	Forgotten = Deletions + ".nodes"
	// Recovery is an operator's word that a store which went back is to be followed.
	Recovery = string(Approvals) + "recover"
)

// RecoverLabel is on a pod that no set wants, while its agent is to follow a store
// that went back. Its value names the keeping that is to end.
const RecoverLabel = "dsfarm_recover"

// Labels on a pod that name its owner.
const (
	DaemonSetLabel  = "daemon_set_id"
	ControllerLabel = "replication_controller_id"
)

// Taints that have a meaning of their own.
const (
	Cordoned = "cordoned"
	Draining = "draining"
)

// OrdersFolder, among a node's taints, holds no taints. See package orders.
const OrdersFolder = "orders/"

// OwnerLabel returns the pod label that names an owner of this kind.
func OwnerLabel(kind types.Kind) string {
	if kind == types.ReplicationController {
		return ControllerLabel
	}
	return DaemonSetLabel
}

// Spec returns the key of a set's spec.
func Spec(set types.SetRef) string { return string(set.Kind) + "/" + string(set.ID) }

// Lock returns the key that the farm serving a set holds.
func Lock(set types.SetRef) string { return "lock/" + Spec(set) }

// Status returns the key of a set's status.
func Status(set types.SetRef) string { return string(Statuses) + Spec(set) }

// Approval returns the key at which an operator approves or promotes.
func Approval(set types.SetRef) string { return string(Approvals) + Spec(set) }

// The folders of an operator's standing orders about sets. They are among the approvals,
// which every farm's token can read and every operator's can write.
const (
	Freezes  Tree = Approvals + "freeze/"
	Restarts Tree = Approvals + "restart/"
)

// Freeze returns the key that keeps a set's pods as they are.
func Freeze(set types.SetRef) string { return string(Freezes) + Spec(set) }

// Restart returns the key of an order to restart a set's pods.
func Restart(set types.SetRef) string { return string(Restarts) + Spec(set) }

// SetEvents returns the key of a set's event history.
func SetEvents(set types.SetRef) string { return string(Events) + Spec(set) }

// History returns the folder that holds all that a farm remembers of a set.
func History(set types.SetRef) string { return string(Revisions) + Spec(set) + "/" }

// State returns the key of a set's rollout and removal-guard state.
func State(set types.SetRef) string { return History(set) + "state" }

// LastSpec returns the key of a set's last valid spec.
func LastSpec(set types.SetRef) string { return History(set) + "spec" }

// Manifest returns the key of one of a set's past manifests.
func Manifest(set types.SetRef, revision types.Revision) string {
	return History(set) + "manifests/" + string(revision)
}

// NodeEvents returns the key of a node's event history.
func NodeEvents(node types.NodeName) string {
	return NodesEvents.Folder(node) + "recent"
}

// Taint returns the key of one taint on a node.
func Taint(node types.NodeName, name string) string { return Taints.Folder(node) + name }

// P2Health returns the key at which P2's preparer reports a pod's health.
func P2Health(node types.NodeName, pod types.PodID) string {
	return string(P2Healths) + string(pod) + "/" + string(node)
}

// Node returns a node's key in a tree that has one key a node.
func (t Tree) Node(node types.NodeName) string { return string(t) + string(node) }

// Folder returns a node's folder in a tree that has one folder a node. The
// closing slash keeps web1 apart from web10.
func (t Tree) Folder(node types.NodeName) string { return string(t) + string(node) + "/" }

// Pod returns a pod's key in a tree that has one folder a node.
func (t Tree) Pod(node types.NodeName, pod types.PodID) string {
	return string(t) + string(node) + "/" + string(pod)
}

// Holds reports whether key is in the tree.
func (t Tree) Holds(key string) bool { return strings.HasPrefix(key, string(t)) }

// Rest returns what follows the tree's prefix in key.
func (t Tree) Rest(key string) string { return strings.TrimPrefix(key, string(t)) }

// Pair splits a key that has exactly two segments below the tree.
func (t Tree) Pair(key string) (first, second string, ok bool) {
	first, second, ok = strings.Cut(t.Rest(key), "/")
	return first, second, ok && first != "" && second != "" && !strings.Contains(second, "/")
}

// ParseSet reads "<kind>/<id>", the form in which keys end with a set.
func ParseSet(path string) (types.SetRef, bool) {
	kind, id, _ := strings.Cut(path, "/")
	ref := types.SetRef{Kind: types.Kind(kind), ID: types.SetID(id)}
	return ref, id != "" && (ref.Kind == types.DaemonSet || ref.Kind == types.ReplicationController)
}

// IsFolder reports whether key is one of the empty keys that Consul's web
// interface makes to stand for a folder.
func IsFolder(key string) bool { return strings.HasSuffix(key, "/") }

// PreparerPod is the pod under which P2's preparer runs itself on each of its nodes.
const PreparerPod types.PodID = "p2-preparer"

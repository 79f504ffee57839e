package fleet

import (
	"cmp"
	"crypto/sha256"
	"slices"
	"strings"
	"time"
	"unique"

	"github.com/dsfarm/dsfarm/internal/spec/blueprint"
	"github.com/dsfarm/dsfarm/internal/store/alertbook"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/pkg/types"
)

var (
	specTrees = []keys.Tree{keys.DaemonSets, keys.Controllers}
	nodeTrees = []keys.Tree{keys.NodeLabels, keys.Nodes, keys.Alives, keys.Downs, keys.Claims}
	podTrees  = []keys.Tree{keys.Intents, keys.PodLabels, keys.Realities, keys.Healths, keys.P2Healths}
	rawTrees  = []keys.Tree{
		keys.DaemonSetLocks, keys.ControllerLocks, keys.Statuses, keys.Approvals,
		keys.Farms, keys.Cluster, keys.Leader, keys.Deletions,
	}
)

// Trees returns the trees that a State is made from.
func Trees() []keys.Tree {
	return slices.Concat(specTrees, nodeTrees, podTrees, []keys.Tree{keys.Taints, keys.Alerts}, rawTrees)
}

// Changes says what one call of Apply touched.
type Changes struct {
	Nodes []NodeChange
	Pods  []PodChange
	Sets  []SetChange
	// Owners are the sets that came to own, or ceased to own, some pod id.
	Owners []types.SetRef
	// Alerts holds the changed alerts, as they were before and as they are.
	Alerts []alertbook.Stored
	// Keys are the changed keys of the undecoded trees.
	Keys []string
}

// NodeChange is a change to a node's labels, record, liveness, time down, taints or claims.
type NodeChange struct {
	Node *Node
	// Relabelled is set if it is the labels that changed. Was is then what they were.
	// A record with other labels makes two changes, of which one is Relabelled.
	Relabelled bool
	Was        *Labelling
	// Census is set if the node came, went, or became readable or unreadable.
	Census bool
	// Liveness is set if the node's agent took or lost its lock.
	Liveness bool
}

// PodChange is a change to a pod's intent, labels, reality or health.
type PodChange struct {
	Node *Node
	Pod  types.PodID
	// Was is the pod's owner before.
	Was types.SetRef
	// Claims is set if the resources in use on the node may have changed.
	Claims bool
	// Ordered is set if the pod requires others, or did.
	Ordered bool
	// Rewound is set if the pod is or was kept or recovering.
	Rewound bool
	// Restarts is how many more the pod reports than it did.
	Restarts int
}

// SetChange is a spec that was written or deleted. Old or New may be nil.
type SetChange struct {
	Ref      types.SetRef
	Old, New *Set
}

// Apply takes the changes of one read or one transaction, seen at now.
func (s *State) Apply(entries []kv.Entry, now time.Time) Changes {
	var changes Changes
	var vanished []types.SetRef
	if s.lent.Swap(false) {
		s.epoch++
	}
	for _, entry := range entries {
		if keys.IsFolder(entry.Key) {
			continue
		}
		s.newest = max(s.newest, entry.ModifyIndex)
		if tree, ok := treeOf(podTrees, entry.Key); ok {
			s.applyPod(tree, entry, now, &changes)
		} else if tree, ok := treeOf(nodeTrees, entry.Key); ok {
			s.applyNode(tree, entry, &changes)
		} else if keys.Taints.Holds(entry.Key) {
			s.applyTaint(entry, &changes)
		} else if keys.Alerts.Holds(entry.Key) {
			was := s.Alerts.Apply(entry)
			is, _ := s.Alerts.Get(entry.Key)
			changes.Alerts = append(changes.Alerts, was, is)
		} else if ref, ok := keys.ParseSet(entry.Key); ok {
			old, set := s.putSet(ref, entry)
			changes.Sets = append(changes.Sets, SetChange{Ref: ref, Old: old, New: set})
			if old != nil && set == nil {
				vanished = append(vanished, ref)
			}
		} else if tree, ok := treeOf(rawTrees, entry.Key); ok {
			s.applyRaw(tree, entry, now)
			changes.Keys = append(changes.Keys, entry.Key)
		}
	}
	s.noteVanished(vanished, now)
	return changes
}

func treeOf(trees []keys.Tree, key string) (keys.Tree, bool) {
	for _, tree := range trees {
		if tree.Holds(key) {
			return tree, true
		}
	}
	return "", false
}

// include puts a node in a set, or takes it out.
func include(set types.NodeSet, node types.NodeName, in bool) {
	if in {
		set.Add(node)
	} else {
		delete(set, node)
	}
}

func (s *State) applyRaw(tree keys.Tree, entry kv.Entry, now time.Time) {
	switch {
	case keys.Freezes.Holds(entry.Key):
		s.applyFreeze(entry)
	case entry.Key == keys.Forgotten:
		s.forgotten = types.NewNodeSet(DecodeForgotten(entry)...)
	case entry.Key == keys.Recovery:
		s.recovering = approvesRecovery(entry, now)
	}
	if !entry.Exists() {
		delete(s.raw[tree], entry.Key)
		return
	}
	if s.raw[tree] == nil {
		s.raw[tree] = map[string]kv.Entry{}
	}
	s.raw[tree][entry.Key] = entry
}

// editNode lets edit change a node, and forgets the node if nothing is left.
func (s *State) editNode(name string, edit func(*Node)) *Node {
	node, ok := s.nodes[types.NodeName(name)]
	if !ok {
		node = &Node{Name: types.NodeName(strings.Clone(name)), epoch: s.epoch}
		s.nodes[node.Name] = node
	} else if node.epoch != s.epoch {
		node = node.copyFor(s.epoch)
		s.nodes[node.Name] = node
	}
	edit(node)
	if node.Empty() {
		delete(s.nodes, node.Name)
	}
	return node
}

func (s *State) applyNode(tree keys.Tree, entry kv.Entry, changes *Changes) {
	var change NodeChange
	change.Node = s.editNode(tree.Rest(entry.Key), func(node *Node) {
		switch tree {
		case keys.NodeLabels:
			change.Relabelled, change.Was = true, node.Labelling
			existed, wasReadable := node.Exists(), node.Readable()
			s.relabel(node, entry)
			change.Census = existed != node.Exists() || !wasReadable || !node.Readable()
		case keys.Nodes:
			was, published := node.Labelling, node.Published()
			node.Record, node.RecordIndex = s.decodeRecord(entry), entry.ModifyIndex
			if was != nil && node.Published() != published {
				s.setLabelling(node, s.sharedLabelling(was.written, was.Written(), node.Record))
				changes.Nodes = append(changes.Nodes, NodeChange{Node: node, Relabelled: true, Was: was})
			}
		case keys.Alives:
			alive := entry.Session != ""
			node.Alive, node.AliveIndex, change.Liveness = alive, entry.ModifyIndex, alive != node.Alive
		case keys.Downs:
			node.DownSince = decodeTime(entry)
			include(s.down, node.Name, entry.Exists())
		default:
			node.Claims = nil
			if entry.Exists() {
				node.Claims = new(entry)
			}
		}
	})
	changes.Nodes = append(changes.Nodes, change)
}

func (s *State) relabel(node *Node, entry kv.Entry) {
	if node.Exists() {
		s.labelled--
	}
	delete(s.unreadable, node.Name)
	var labelling *Labelling
	node.LabelsErr, node.LabelsIndex = nil, entry.ModifyIndex
	if entry.Exists() {
		s.labelled++
		parsed := &parsedLabels{err: types.CheckName(node.Name)}
		if parsed.err == nil {
			parsed = s.nodeLabels.get(entry.Value, decodeNodeLabels)
		}
		node.LabelsErr = parsed.err
		if parsed.err != nil {
			s.unreadable.Add(node.Name)
		} else {
			labelling = s.sharedLabelling(sha256.Sum256(entry.Value), parsed.set, node.Record)
		}
	}
	s.setLabelling(node, labelling)
}

func (s *State) setLabelling(node *Node, labelling *Labelling) {
	node.Labelling, node.Labels = labelling, labelling.All()
	if labelling != nil {
		s.index.Put(node.Name, node.Labels)
	} else {
		s.index.Delete(node.Name)
	}
}

// applyTaint reads a key directly under dsfarm/taints/ as a taint with no name,
// since whoever wrote it meant to keep pods off that node.
func (s *State) applyTaint(entry kv.Entry, changes *Changes) {
	name, taint, _ := strings.Cut(keys.Taints.Rest(entry.Key), "/")
	if strings.HasPrefix(taint, keys.OrdersFolder) {
		return
	}
	node := s.editNode(name, func(node *Node) {
		at, found := slices.BinarySearchFunc(node.Taints, taint, func(t Taint, name string) int { return cmp.Compare(t.Name, name) })
		if found {
			node.Taints = slices.Delete(node.Taints, at, at+1)
		}
		if entry.Exists() {
			node.Taints = slices.Insert(node.Taints, at, Taint{Name: taint, Why: decodeNote(entry.Value)})
		}
	})
	changes.Nodes = append(changes.Nodes, NodeChange{Node: node})
}

func (s *State) applyPod(tree keys.Tree, entry kv.Entry, now time.Time, changes *Changes) {
	name, id, ok := tree.Pair(entry.Key)
	if !ok {
		return
	}
	if tree == keys.P2Healths {
		name, id = id, name
	}
	var change PodChange
	change.Node = s.editNode(name, func(node *Node) {
		at, found := node.findPod(types.PodID(id))
		if !found {
			node.Pods = slices.Insert(node.Pods, at, &Pod{ID: types.PodID(unique.Make(id).Value())})
		} else if s.epoch > 0 {
			node.Pods[at] = new(*node.Pods[at])
		}
		pod := node.Pods[at]
		change.Pod, change.Rewound, change.Ordered = pod.ID, pod.inRewind(), pod.ordered()
		change.Was, _ = pod.Owner()
		switch tree {
		case keys.Intents:
			change.Claims = claims(pod.Intent)
			pod.Intent, pod.IntentIndex = s.manifest(entry), entry.ModifyIndex
			change.Claims = change.Claims || claims(pod.Intent)
		case keys.PodLabels:
			s.relabelPod(pod, entry, changes)
			change.Claims = node.Claims != nil
		case keys.Realities:
			claimed := claims(pod.Reality)
			pod.Reality, pod.RealityIndex = s.manifest(entry), entry.ModifyIndex
			// What a pod runs counts only while it has no intent to go by.
			change.Claims = (pod.Intent == nil || pod.Intent == Unreadable) && (claimed || claims(pod.Reality))
		case keys.Healths:
			was := pod.agentHealth
			health, since := decodeHealth(entry, now)
			pod.agentHealth, pod.reportedAt = s.shared(health), max(0, min(since.UnixMilli(), now.UnixMilli()))
			change.Restarts = restartsBetween(was, pod.agentHealth)
		default:
			health, _ := decodeHealth(entry, now)
			pod.p2Health = s.shared(health)
		}
		change.Rewound, change.Ordered = change.Rewound || pod.inRewind(), change.Ordered || pod.ordered()
		if change.Rewound {
			include(s.rewound, node.Name, slices.ContainsFunc(node.Pods, (*Pod).inRewind))
		}
		if pod.empty() {
			node.Pods = slices.Delete(node.Pods, at, at+1)
		}
	})
	changes.Pods = append(changes.Pods, change)
}

func claims(m *blueprint.Manifest) bool { return m != nil && !m.Claims.IsZero() }

func (s *State) relabelPod(pod *Pod, entry kv.Entry, changes *Changes) {
	old := *pod
	pod.Labels, pod.LabelsIndex = nil, entry.ModifyIndex
	if entry.Exists() {
		pod.Labels = s.podLabels.get(entry.Value, decodePodLabels)
	}
	if s.countOwner(pod, +1) {
		changes.Owners = append(changes.Owners, pod.Labels.Owner)
	}
	if s.countOwner(&old, -1) {
		changes.Owners = append(changes.Owners, old.Labels.Owner)
	}
}

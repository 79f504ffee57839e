// Package fleet is the decoded picture of Consul that planners read: nodes,
// their pods, and the sets. It does no I/O and no locking. A node that has been
// lent to a planner never changes: Apply replaces it.
package fleet

import (
	"iter"
	"maps"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/dsfarm/dsfarm/internal/spec/blueprint"
	"github.com/dsfarm/dsfarm/internal/spec/document"
	"github.com/dsfarm/dsfarm/internal/store/alertbook"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/internal/store/nodeinfo"
	"github.com/dsfarm/dsfarm/pkg/labels"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// State is everything that has been applied so far.
type State struct {
	nodes map[types.NodeName]*Node
	// index holds the nodes whose labels are readable.
	index *labels.Index[types.NodeName]
	// labelled counts the nodes that exist; unreadable names those among them
	// whose labels cannot be used.
	labelled   int
	unreadable types.NodeSet
	// down names the nodes that have a DownSince, and rewound those with a pod that is
	// kept or recovering.
	down, rewound types.NodeSet
	// forgotten is replaced whole.
	forgotten types.NodeSet
	// recovering is set while keys.Recovery counts.
	recovering bool

	sets      map[types.SetRef]*Set
	byPod     map[types.PodID][]*Set
	requiring map[types.PodID][]*Set
	claiming  []*Set
	unparsed  map[types.SetRef]struct{}
	vanished  map[types.SetRef]Vanishing
	freezes   map[types.SetRef]*Freeze
	// owned counts pods by their owner label.
	owned    map[types.SetRef]map[types.PodID]int
	ownersOf map[types.PodID]map[types.SetRef]struct{}

	newest kv.Index
	// lent is set once a planner may hold some nodes. The next Apply then begins a
	// new epoch, and copies each node of an earlier one before changing it.
	lent  atomic.Bool
	epoch uint32

	// Alerts is the dsfarm/alerts/ tree.
	Alerts *alertbook.Book
	// raw holds the small trees undecoded.
	raw map[keys.Tree]map[string]kv.Entry

	manifests  memo[blueprint.Manifest]
	nodeLabels memo[parsedLabels]
	published  memo[nodeinfo.Published]
	features   memo[[]types.Feature]
	labellings memo[Labelling]
	podLabels  memo[PodLabels]
	healths    map[Health]*Health
}

// New returns an empty state.
func New() *State {
	return &State{
		nodes:      map[types.NodeName]*Node{},
		index:      labels.NewIndex[types.NodeName](),
		unreadable: types.NodeSet{},
		down:       types.NodeSet{},
		rewound:    types.NodeSet{},
		sets:       map[types.SetRef]*Set{},
		byPod:      map[types.PodID][]*Set{},
		requiring:  map[types.PodID][]*Set{},
		unparsed:   map[types.SetRef]struct{}{},
		freezes:    map[types.SetRef]*Freeze{},
		vanished:   map[types.SetRef]Vanishing{},
		ownersOf:   map[types.PodID]map[types.SetRef]struct{}{},
		owned:      map[types.SetRef]map[types.PodID]int{},
		Alerts:     alertbook.NewBook(),
		raw:        map[keys.Tree]map[string]kv.Entry{},
	}
}

// Index returns the highest index that any key has had.
func (s *State) Index() kv.Index { return s.newest }

// Node returns what is known of a node. It is never nil; see Node.Exists.
func (s *State) Node(name types.NodeName) *Node {
	if n, ok := s.nodes[name]; ok {
		return n
	}
	return &Node{Name: name}
}

// Nodes yields every node that any key mentions, in no order.
func (s *State) Nodes() iter.Seq[*Node] { return maps.Values(s.nodes) }

// NodeCount returns the number of nodes that exist.
func (s *State) NodeCount() int { return s.labelled }

// Unreadable returns the nodes whose labels cannot be used. Do not change it.
func (s *State) Unreadable() types.NodeSet { return s.unreadable }

// MarkedDown returns the nodes that have a DownSince. Do not change it.
func (s *State) MarkedDown() types.NodeSet { return s.down }

// Rewound returns the nodes with a pod that is kept or recovering. Do not change it.
func (s *State) Rewound() types.NodeSet { return s.rewound }

// Forgotten returns the nodes that were deleted lately. The result never changes.
func (s *State) Forgotten() types.NodeSet { return s.forgotten }

// ApprovalWord returns an approval as one word in lower case, however it was saved.
func ApprovalWord(entry kv.Entry) string {
	text, _ := document.Text(entry.Value) // what is not text approves nothing
	return strings.ToLower(strings.Trim(strings.TrimSpace(text), `"'`))
}

// Select returns the nodes that are known to match a selector, in name order.
func (s *State) Select(selector labels.Selector) []types.NodeName {
	return slices.DeleteFunc(s.index.Select(selector), func(name types.NodeName) bool { return s.nodes[name].Labelling.Awaits(selector) != "" })
}

// Entry returns a key of one of the trees that are kept undecoded.
func (s *State) Entry(key string) kv.Entry {
	for _, tree := range rawTrees {
		if entry, ok := s.raw[tree][key]; ok {
			return entry
		}
	}
	return kv.Entry{Key: key}
}

// Entries returns one undecoded tree, in key order.
func (s *State) Entries(tree keys.Tree) []kv.Entry {
	return slices.SortedFunc(maps.Values(s.raw[tree]), func(a, b kv.Entry) int { return strings.Compare(a.Key, b.Key) })
}

// EntriesUnder returns one folder of an undecoded tree, in key order.
func (s *State) EntriesUnder(tree, folder keys.Tree) (entries []kv.Entry) {
	for key, entry := range s.raw[tree] {
		if folder.Holds(key) {
			entries = append(entries, entry)
		}
	}
	slices.SortFunc(entries, func(a, b kv.Entry) int { return strings.Compare(a.Key, b.Key) })
	return entries
}

package web

import (
	"cmp"
	"slices"
	"time"

	"github.com/dsfarm/dsfarm/internal/api"
	"github.com/dsfarm/dsfarm/internal/farm"
	"github.com/dsfarm/dsfarm/internal/fleet"
	"github.com/dsfarm/dsfarm/pkg/labels"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// readTimeout bounds what a request waits for Consul.
const readTimeout = 2 * time.Second

// source copies what the pages and the API need out of a farm's view. The farm
// takes no update while the view is held, so each hold only copies.
type source struct {
	farm     *farm.Farm
	survey   survey
	mentions mentions
	logs     changeLogs
	rosters  memo[[]member]
	setList  memo[[]api.Set]
}

// freshness says whether the view can be trusted.
type freshness struct {
	Loaded bool
	// Stale is why the view may be out of date, or empty.
	Stale string
	// Since is when Consul stopped answering, if that is the cause.
	Since time.Time
}

func (s *source) freshness() freshness {
	loaded, fault := s.farm.View().Health()
	f := freshness{Loaded: loaded, Since: fault.Since}
	if err := s.farm.Ready(); err != nil {
		f.Stale = err.Error()
	}
	return f
}

// member is as much of a node as filters and maps need.
type member struct {
	name types.NodeName
	// labels is nil if they cannot be read.
	labels    *fleet.Labelling
	state     api.NodeState
	suspended bool
}

func (m member) selectedBy(spec *types.Spec) bool {
	return spec != nil && m.labels.Selection(m.name, spec).Selected
}

// matcher returns a test for a selector. Only the empty one takes nodes whose
// labels cannot be read.
func matcher(selector labels.Selector) func(member) bool {
	everything := selector.String() == ""
	return func(m member) bool { return everything || m.labels.Matches(selector) }
}

// roster returns the nodes that exist, in name order. Do not change it.
func (s *source) roster() []member {
	return s.rosters.get("", func() (members []member) {
		s.farm.View().Read(func(state *fleet.State) {
			now := time.Now()
			members = make([]member, 0, state.NodeCount())
			for node := range state.Nodes() {
				if node.Exists() {
					members = append(members, member{node.Name, node.Labelling, api.StateOf(node), len(node.Suspensions(now)) > 0})
				}
			}
		})
		slices.SortFunc(members, func(a, b member) int { return cmp.Compare(a.name, b.name) })
		return members
	})
}

// nodes describes those of some members that still exist and match a selector. The roster
// can be a second older than the descriptions.
func (s *source) nodes(members []member, selector labels.Selector) []api.Node {
	nodes, matches := make([]api.Node, 0, len(members)), matcher(selector)
	s.farm.View().Read(func(state *fleet.State) {
		for _, m := range members {
			if node := state.Node(m.name); node.Exists() && matches(member{labels: node.Labelling}) {
				nodes = append(nodes, api.DescribeNode(node))
			}
		}
	})
	return nodes
}

// host is one node with its pods.
type host struct {
	Node api.Node
	Pods []api.Pod
	// Exists is false for a node that has lost its labels key.
	Exists bool
}

// host also finds a node that has only pods or an agent left, since a held
// removal names such nodes.
func (s *source) host(name types.NodeName) (h host, ok bool) {
	s.farm.View().Read(func(state *fleet.State) {
		node := state.Node(name)
		h = host{Node: api.DescribeNode(node), Pods: api.Pods(node, time.Now()), Exists: node.Exists()}
	})
	return h, h.Exists || h.Node.Agent != nil || len(h.Pods) > 0
}

// sets returns every set, daemon sets first and then by id. Do not change it.
func (s *source) sets() []api.Set {
	return s.setList.get("", func() (sets []api.Set) {
		var refs []types.SetRef
		s.farm.View().Read(func(state *fleet.State) { refs = state.Refs() })
		for _, ref := range refs {
			if set, ok := s.set(ref); ok {
				sets = append(sets, set)
			}
		}
		return sets
	})
}

func (s *source) set(ref types.SetRef) (set api.Set, ok bool) {
	s.farm.View().Read(func(state *fleet.State) { set, ok = api.DescribeSet(state, ref), state.Mentions(ref) })
	return set, ok
}

// spec returns a set's spec if it has one that parses. It holds the manifest, so
// it must not reach a template.
func (s *source) spec(ref types.SetRef) (spec *types.Spec) {
	s.farm.View().Read(func(state *fleet.State) {
		if set := state.Set(ref); set != nil {
			spec = set.Spec
		}
	})
	return spec
}

func (s *source) alerts() (alerts []api.Alert) {
	s.farm.View().Read(func(state *fleet.State) {
		alerts = api.WithSilences(api.Alerts(state), api.Silences(state, time.Now()))
	})
	return alerts
}

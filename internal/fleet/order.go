package fleet

import (
	"maps"
	"slices"
	"time"

	"github.com/dsfarm/dsfarm/internal/spec/blueprint"
	"github.com/dsfarm/dsfarm/internal/spec/order"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// SetsRequiring is like SetsWithPod, for the sets whose spec requires the pod.
func (s *State) SetsRequiring(pod types.PodID) []*Set { return s.requiring[pod] }

// indexRequires adds a valid set to State.requiring, or takes it out.
func (s *State) indexRequires(set *Set, change func([]*Set, *Set) []*Set) {
	for _, id := range set.Blueprint.Requires() {
		if s.requiring[id] = change(s.requiring[id], set); len(s.requiring[id]) == 0 {
			delete(s.requiring, id)
		}
	}
}

// Providers holds, for some pods and all that those require in turn, the sets that
// have a spec for each.
type Providers map[types.PodID][]Brief

// Providers returns those of some pods. Like an Excerpt, it does not change with the State.
func (s *State) Providers(pods []types.PodID) Providers {
	if len(pods) == 0 {
		return nil
	}
	found := Providers{}
	for queue := slices.Clone(pods); len(queue) > 0; queue = queue[1:] {
		id := queue[0]
		if _, seen := found[id]; seen {
			continue
		}
		found[id] = slices.DeleteFunc(s.peers(types.SetRef{}, id), func(b Brief) bool { return b.Set == nil })
		queue = append(queue, found.Requires(id)...)
	}
	return found
}

// Requires is the order.Graph of the specs, on whatever node.
func (p Providers) Requires(pod types.PodID) (all []types.PodID) {
	for _, b := range p[pod] {
		all = order.Union(all, b.Set.Blueprint.Requires())
	}
	return all
}

// Same reports whether two have the same versions of the same specs.
func (p Providers) Same(other Providers) bool {
	return maps.EqualFunc(p, other, func(a, b []Brief) bool {
		return slices.EqualFunc(a, b, func(a, b Brief) bool { return a.Set == b.Set })
	})
}

// Requires is the order.Graph of the node's pods. What a pod runs counts beside its
// intent, but only while an agent is there to say when that ends.
func (n *Node) Requires(id types.PodID) []types.PodID {
	pod := n.Pod(id)
	if !n.Alive {
		return requires(pod.Intent)
	}
	return order.Union(requires(pod.Intent), requires(pod.Reality))
}

// Dependents returns the pods that must leave the node before one does.
func (n *Node) Dependents(id types.PodID) (found []types.PodID) {
	for _, pod := range n.Pods {
		if pod.ordered() && order.Graph(n.Requires).Follows(pod.ID, id) {
			found = append(found, pod.ID)
		}
	}
	return found
}

func requires(m *blueprint.Manifest) []types.PodID {
	if m == nil {
		return nil
	}
	return m.Requires
}

func (p *Pod) ordered() bool { return len(requires(p.Intent))+len(requires(p.Reality)) > 0 }

// ReportedAt returns since when the agent's report on the pod has been as it is: by the
// node's clock, but no later than it was first seen.
func (p *Pod) ReportedAt() time.Time { return time.UnixMilli(p.reportedAt) }

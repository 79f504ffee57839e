// Package forecast predicts what the farms will do after some writes to Consul. It
// runs their planner on a private copy of the fleet, and writes nothing.
package forecast

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/dsfarm/dsfarm/internal/consul"
	"github.com/dsfarm/dsfarm/internal/fleet"
	"github.com/dsfarm/dsfarm/internal/plan"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/internal/store/setstate"
	"github.com/dsfarm/dsfarm/internal/store/status"
	"github.com/dsfarm/dsfarm/internal/view"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// Base is what a state must hold before Load: enough to tell which sets a change concerns.
func Base() view.Request {
	return view.Request{Prefixes: []string{string(keys.DaemonSets), string(keys.Controllers), string(keys.NodeLabels), string(keys.Statuses)}}
}

// Scope says what a change is about.
type Scope struct {
	Sets []types.SetRef
	// Proposed are the specs that the change would store. Their sets need not be in Sets.
	Proposed []*fleet.Set
	// Nodes, unless nil, are the nodes that the change is to. A forecast then
	// leaves out what would happen anyway, such as the rest of a rollout.
	Nodes types.NodeSet
}

// Scene is the part of a fleet that a change can affect.
type Scene struct {
	State  *fleet.State
	prefix keys.Prefix
	scope  Scope
	// named are the sets of the scope; refs adds their rivals.
	named, refs []types.SetRef
	pods        map[types.PodID]bool
	claims      bool
	histories   map[types.SetRef]*setstate.Folder
}

// Load adds to a state what the planner needs for a scope, and takes the state over.
func Load(ctx context.Context, client *consul.Client, state *fleet.State, scope Scope) (*Scene, error) {
	s := &Scene{State: state, prefix: client.Prefix(), scope: scope, pods: map[types.PodID]bool{}}
	everyPod := s.cast()
	if len(s.refs) == 0 {
		return s, nil
	}
	owners := view.Request{Prefixes: []string{string(keys.PodLabels), string(keys.Approvals)}, Keys: []string{keys.Deletions}}
	if !everyPod {
		owners.Keep = func(key string) bool { return !keys.PodLabels.Holds(key) || s.pods[podOf(key)] }
	}
	if err := view.Into(ctx, client, state, owners); err != nil {
		return nil, err
	}
	for _, ref := range s.named {
		for _, id := range state.OwnedPodIDs(ref) {
			s.pods[id] = true
		}
	}
	s.addRivals()
	if err := view.Into(ctx, client, state, s.podRequest()); err != nil {
		return nil, err
	}
	return s, s.recall(ctx, client)
}

func podOf(key string) types.PodID { return types.PodID(key[strings.LastIndexByte(key, '/')+1:]) }

// cast picks the sets and the pod ids. It reports whether some set's pod id can
// be learnt only from the pods' labels.
func (s *Scene) cast() (everyPod bool) {
	s.named = slices.Clone(s.scope.Sets)
	for _, set := range s.scope.Proposed {
		s.named = append(s.named, set.Ref)
		s.addPod(set)
	}
	for _, ref := range s.named {
		set, last := s.State.Set(ref), s.status(ref)
		if set != nil && set.Err == nil {
			s.addPod(set)
		}
		if last.PodID != "" {
			s.pods[last.PodID] = true
		}
		isNew := set == nil && slices.ContainsFunc(s.scope.Proposed, func(p *fleet.Set) bool { return p.Ref == ref })
		everyPod = everyPod || !isNew && (set == nil || set.Err != nil)
	}
	if s.claims {
		// The change may make room for a set that is waiting for some.
		for _, set := range s.State.SetsWithClaims() {
			if r := s.status(set.Ref).Reasons; r[status.PortConflict]+r[status.InsufficientCPU]+r[status.InsufficientMemory] > 0 {
				s.addPod(set)
			}
		}
	}
	s.refs = slices.Clone(s.named)
	s.addRivals()
	return everyPod
}

func (s *Scene) addPod(set *fleet.Set) {
	s.pods[set.Spec.Manifest.ID] = true
	s.claims = s.claims || !set.Spec.Manifest.Claims.IsZero()
}

func (s *Scene) addRivals() {
	for id := range s.pods {
		for _, set := range s.State.SetsWithPod(id) {
			s.refs = append(s.refs, set.Ref)
			s.addPod(set)
		}
	}
	slices.SortFunc(s.refs, fleet.CompareRefs)
	s.refs = slices.Compact(s.refs)
}

func (s *Scene) status(ref types.SetRef) (last status.Status) {
	_ = json.Unmarshal(s.State.Record(keys.Status(ref)).Value, &last) // a status is only a hint
	return last
}

// fewNodes is the most nodes whose folders are read one by one. A folder costs
// about a millisecond, and a whole tree of 200,000 pods about a second.
const fewNodes = 100

// podRequest asks for the nodes that the sets select or have pods on.
func (s *Scene) podRequest() view.Request {
	nodes := types.NodeSet{}
	maps.Copy(nodes, s.scope.Nodes)
	sets := slices.Clone(s.scope.Proposed)
	for _, ref := range s.refs {
		if set := s.State.Set(ref); set != nil && set.Err == nil {
			sets = append(sets, set)
		}
	}
	for node := range s.State.Nodes() {
		if slices.ContainsFunc(node.Pods, func(p *fleet.Pod) bool { return s.pods[p.ID] }) ||
			slices.ContainsFunc(sets, func(set *fleet.Set) bool { return node.SelectedBy(set.Spec) }) {
			nodes.Add(node.Name)
		}
	}

	podTrees := []keys.Tree{keys.Intents, keys.Realities, keys.Healths}
	request := view.Request{
		Prefixes: []string{string(keys.Nodes), string(keys.Alives), string(keys.Downs), string(keys.Taints), string(keys.Claims)},
		Keep: func(key string) bool {
			for _, tree := range podTrees {
				if tree.Holds(key) {
					node, pod, _ := tree.Pair(key)
					// The fit check adds up every pod of a node.
					return (s.pods[types.PodID(pod)] || s.claims && tree == keys.Intents) && nodes.Has(types.NodeName(node))
				}
			}
			return !keys.Nodes.Holds(key) || nodes.Has(types.NodeName(keys.Nodes.Rest(key)))
		},
	}
	for id := range s.pods {
		if types.CheckName(id) == nil {
			request.Prefixes = append(request.Prefixes, keys.P2Health("", id))
		}
	}
	for _, tree := range podTrees {
		if len(nodes) > fewNodes {
			request.Prefixes = append(request.Prefixes, string(tree))
			continue
		}
		for node := range nodes {
			if types.CheckName(node) == nil {
				request.Prefixes = append(request.Prefixes, tree.Folder(node))
			}
		}
	}
	return request
}

// readers bounds the histories that are read at once.
const readers = 8

func (s *Scene) recall(ctx context.Context, client *consul.Client) error {
	s.histories = map[types.SetRef]*setstate.Folder{}
	var mu sync.Mutex
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(readers)
	for _, ref := range s.refs {
		group.Go(func() error {
			h, err := view.LoadHistory(ctx, client, ref)
			if err != nil {
				return err
			}
			mu.Lock()
			defer mu.Unlock()
			s.histories[ref] = h
			// The planner takes a memory that is newer than the whole state for an import.
			s.State.Apply([]kv.Entry{h.Entry}, time.Now())
			return nil
		})
	}
	return group.Wait()
}

// Preview returns the next plan for one of the scope's sets.
func (s *Scene) Preview(ref types.SetRef) *plan.Preview { return s.preview(ref, 0) }

func (s *Scene) preview(ref types.SetRef, maxWrites int) *plan.Preview {
	return plan.NewPreview(s.prefix, plan.Input{Fleet: s.State, Stored: s.histories[ref], Now: time.Now(), MaxWrites: maxWrites})
}

package view

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/dsfarm/dsfarm/internal/consul"
	"github.com/dsfarm/dsfarm/internal/fleet"
	"github.com/dsfarm/dsfarm/internal/spec/blueprint"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/internal/store/setstate"
	"github.com/dsfarm/dsfarm/internal/store/status"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// Scope says what is to be planned.
type Scope struct {
	Sets []types.SetRef
	// Proposed are specs that a change would store. Their sets need not be in Sets.
	Proposed []*fleet.Set
	// Nodes are read whether or not the sets select them.
	Nodes types.NodeSet
	// OnlyNodes reads no others, which is quick. What is planned from that is right
	// only where it does not depend on the sets' other pods.
	OnlyNodes bool
}

// Part is as much of a fleet as the plans of some sets read. Outside a farm, every
// plan is made from one.
type Part struct {
	State *fleet.State
	// Named are the sets of the scope. Sets adds those that could lose or gain by them.
	Named, Sets []types.SetRef
	// Pods are the ids of their pods.
	Pods map[types.PodID]bool
	// Stored has the folder of each of Sets.
	Stored map[types.SetRef]*setstate.Folder

	scope Scope
	// claims is set if some pod needs room, and so must be fitted beside all others.
	claims bool
	// ordered is set if some pod requires another, or is required.
	ordered bool
}

// Base asks for what tells which sets a change concerns.
func Base() Request { return Specs().And(Trees(keys.NodeLabels, keys.Nodes, keys.Statuses)) }

// ReadPart reads what the plans of a scope need.
func ReadPart(ctx context.Context, client *consul.Client, scope Scope) (*Part, error) {
	request := Base()
	if scope.OnlyNodes {
		request = Specs()
		for _, ref := range scope.Sets {
			request.Keys = append(request.Keys, keys.Status(ref))
		}
	}
	state, err := Read(ctx, client, request)
	if err != nil {
		return nil, err
	}
	return CompletePart(ctx, client, state, scope)
}

// CompletePart is ReadPart for a state that has Base already. It takes the state over.
func CompletePart(ctx context.Context, client *consul.Client, state *fleet.State, scope Scope) (*Part, error) {
	p := &Part{State: state, Pods: map[types.PodID]bool{}, Stored: map[types.SetRef]*setstate.Folder{}, scope: scope}
	everyPod := p.name()
	if len(p.Named) == 0 {
		return p, nil
	}
	if scope.OnlyNodes {
		return p, p.readNodesAlone(ctx, client)
	}
	p.addOrdered()
	p.addRivals()
	owners := Trees(keys.PodLabels)
	if !everyPod {
		owners.Keep = func(key string) bool {
			return !keys.PodLabels.Holds(key) || p.Pods[types.PodID(key[strings.LastIndexByte(key, '/')+1:])]
		}
	}
	if err := Into(ctx, client, state, owners.And(p.setKeys())); err != nil {
		return nil, err
	}
	for _, ref := range p.Named {
		for _, id := range state.OwnedPodIDs(ref) {
			p.Pods[id] = true
		}
	}
	p.addRivals()
	if err := p.readFolders(ctx, client); err != nil {
		return nil, err
	}
	return p, Into(ctx, client, state, p.nodesAndPods())
}

// name picks the sets and the pod ids. It reports whether some set's pod id can be
// learnt only from the pods' labels.
func (p *Part) name() (everyPod bool) {
	p.Named = slices.Clone(p.scope.Sets)
	for _, set := range p.scope.Proposed {
		p.Named = append(p.Named, set.Ref)
		p.addPod(set.Blueprint)
	}
	for _, ref := range p.Named {
		set, last := p.State.Set(ref), p.status(ref)
		if set != nil && set.Err == nil {
			p.addPod(set.Blueprint)
		}
		if last.PodID != "" {
			p.Pods[last.PodID] = true
		}
		isNew := set == nil && slices.ContainsFunc(p.scope.Proposed, func(proposed *fleet.Set) bool { return proposed.Ref == ref })
		everyPod = everyPod || !isNew && (set == nil || set.Err != nil)
	}
	if p.claims {
		// A change may make room for a set that is waiting for some.
		for _, set := range p.State.SetsWithClaims() {
			if slices.ContainsFunc(slices.Collect(maps.Keys(p.status(set.Ref).Reasons)), status.Reason.LacksRoom) {
				p.addPod(set.Blueprint)
			}
		}
	}
	p.Sets = slices.Clone(p.Named)
	return everyPod
}

func (p *Part) status(ref types.SetRef) status.Status {
	return status.Decode(p.State.Entry(keys.Status(ref)).Value)
}

func (p *Part) addPod(b *blueprint.Blueprint) {
	p.Pods[b.Manifest.ID], p.claims = true, p.claims || b.HasClaims()
}

func (p *Part) addRivals() {
	for id := range p.Pods {
		for _, set := range p.State.SetsWithPod(id) {
			p.Sets = append(p.Sets, set.Ref)
			p.addPod(set.Blueprint)
		}
	}
	slices.SortFunc(p.Sets, fleet.CompareRefs)
	p.Sets = slices.Compact(p.Sets)
}

// setKeys asks for what is said about the sets, beyond their specs and statuses.
func (p *Part) setKeys() Request {
	request := Request{Prefixes: []string{string(keys.Approvals)}, Keys: []string{keys.Deletions, keys.Forgotten}}
	for _, ref := range p.scope.Sets {
		if types.CheckName(ref.ID) == nil {
			request.Keys = append(request.Keys, keys.Lock(ref))
		}
	}
	return request
}

func (p *Part) readFolders(ctx context.Context, client *consul.Client) error {
	var mu sync.Mutex
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(readers)
	for _, ref := range p.Sets {
		group.Go(func() error {
			folder, err := LoadHistory(ctx, client, ref)
			if err != nil {
				return err
			}
			mu.Lock()
			defer mu.Unlock()
			p.Stored[ref] = folder
			for _, past := range folder.Blueprints {
				p.claims = p.claims || past.HasClaims() // a rollback, or a new node, may need it
			}
			// What a forecast commits must be newer than the folder.
			p.State.Apply([]kv.Entry{folder.Entry}, time.Now())
			return nil
		})
	}
	return group.Wait()
}

func (p *Part) readNodesAlone(ctx context.Context, client *consul.Client) error {
	request, nodes := p.setKeys(), p.scope.Nodes.Sorted()
	for _, name := range nodes {
		request = request.And(Node(name))
	}
	if err := Into(ctx, client, p.State, request); err != nil {
		return err
	}
	if err := PodsOn(ctx, client, p.State, nodes...); err != nil {
		return err
	}
	return p.readFolders(ctx, client)
}

// concerned returns the nodes of the scope, and those that the sets select or have pods on.
func (p *Part) concerned() types.NodeSet {
	nodes := types.NodeSet{}
	maps.Copy(nodes, p.scope.Nodes)
	sets := slices.Clone(p.scope.Proposed)
	for _, ref := range p.Sets {
		if set := p.State.Set(ref); set != nil && set.Err == nil {
			sets = append(sets, set)
		}
	}
	for node := range p.State.Nodes() {
		if slices.ContainsFunc(node.Pods, func(pod *fleet.Pod) bool { return p.Pods[pod.ID] }) ||
			slices.ContainsFunc(sets, func(set *fleet.Set) bool { return node.SelectedBy(set.Spec) }) {
			nodes.Add(node.Name)
		}
	}
	return nodes
}

// nodesAndPods asks for all that is yet to be read of the nodes concerned.
func (p *Part) nodesAndPods() Request {
	nodes := p.concerned()
	trees := slices.DeleteFunc(slices.Clone(podTrees), func(tree keys.Tree) bool { return tree == keys.PodLabels })
	request := Trees(keys.Alives, keys.Downs, keys.Taints, keys.Claims)
	request.Keep = func(key string) bool {
		for _, tree := range trees {
			if tree.Holds(key) {
				node, pod, _ := tree.Pair(key)
				needed := tree == keys.Intents && (p.claims || p.ordered || types.PodID(pod) == keys.PreparerPod)
				return (p.Pods[types.PodID(pod)] || needed) && nodes.Has(types.NodeName(node))
			}
		}
		return true
	}
	for id := range p.Pods {
		if types.CheckName(id) == nil {
			request.Prefixes = append(request.Prefixes, keys.P2Health("", id))
		}
	}
	if len(nodes) > FewNodes {
		return request.And(Trees(trees...))
	}
	for node := range nodes {
		for _, tree := range trees {
			if types.CheckName(node) == nil {
				request.Prefixes = append(request.Prefixes, tree.Folder(node))
			}
		}
	}
	return request
}

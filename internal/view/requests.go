package view

import (
	"context"
	"slices"

	"github.com/dsfarm/dsfarm/internal/consul"
	"github.com/dsfarm/dsfarm/internal/fleet"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// Read returns a new state with what a request names.
func Read(ctx context.Context, client *consul.Client, request Request) (*fleet.State, error) {
	state := fleet.New()
	return state, Into(ctx, client, state, request)
}

// Trees asks for whole trees.
func Trees(trees ...keys.Tree) Request {
	var request Request
	for _, tree := range trees {
		request.Prefixes = append(request.Prefixes, string(tree))
	}
	return request
}

// And asks for the keys and prefixes of both requests, under r's Keep.
func (r Request) And(other Request) Request {
	return Request{Prefixes: slices.Concat(r.Prefixes, other.Prefixes), Keys: slices.Concat(r.Keys, other.Keys), Keep: r.Keep}
}

// Specs asks for every spec.
func Specs() Request { return Trees(keys.DaemonSets, keys.Controllers) }

// Sets asks for the spec, status and lock of each set of one kind.
func Sets(kind types.Kind) Request {
	all := types.SetRef{Kind: kind}
	return Request{Prefixes: []string{keys.Spec(all), keys.Status(all), keys.Lock(all)}}
}

// Set asks for the same of one set.
func Set(ref types.SetRef) Request {
	return Request{Keys: []string{keys.Spec(ref), keys.Status(ref), keys.Lock(ref)}}
}

// nodeTrees describe a node, beyond its labels and its claims.
var nodeTrees = []keys.Tree{keys.Nodes, keys.Alives, keys.Downs, keys.Taints}

// Nodes asks for every node, without its pods.
func Nodes() Request { return Trees(keys.NodeLabels).And(Trees(nodeTrees...)) }

// Node asks for one node, without its pods.
func Node(name types.NodeName) Request {
	request := Request{Keys: []string{keys.NodeLabels.Node(name), keys.Claims.Node(name)}, Prefixes: []string{keys.Taints.Folder(name)}}
	for _, tree := range nodeTrees {
		request.Keys = append(request.Keys, tree.Node(name))
	}
	return request
}

var podTrees = []keys.Tree{keys.Intents, keys.PodLabels, keys.Realities, keys.Healths}

// FewNodes is the most nodes whose folders are read one by one. A folder costs
// about a millisecond, and a whole tree of 200,000 pods about a second.
const FewNodes = 100

// PodsOn adds the pods of some nodes to a state that has those nodes.
func PodsOn(ctx context.Context, client *consul.Client, state *fleet.State, nodes ...types.NodeName) error {
	if len(nodes) > FewNodes {
		wanted := types.NewNodeSet(nodes...)
		return Into(ctx, client, state, Pods(func(_ keys.Tree, node types.NodeName, _ types.PodID) bool { return wanted.Has(node) }))
	}
	var folders, p2 Request
	for _, name := range nodes {
		for _, tree := range podTrees {
			folders.Prefixes = append(folders.Prefixes, tree.Folder(name))
		}
	}
	if err := Into(ctx, client, state, folders); err != nil {
		return err
	}
	// P2 files health by pod, so those keys are known only now.
	for _, name := range nodes {
		if node := state.Node(name); node.Record == nil {
			for _, pod := range node.Pods {
				p2.Keys = append(p2.Keys, keys.P2Health(name, pod.ID))
			}
		}
	}
	return Into(ctx, client, state, p2)
}

// Pods asks for the pod trees, and decodes only the keys that pass a test.
func Pods(keep func(keys.Tree, types.NodeName, types.PodID) bool) Request {
	trees := append(slices.Clone(podTrees), keys.P2Healths)
	request := Trees(trees...)
	request.Keep = func(key string) bool {
		for _, tree := range trees {
			if tree.Holds(key) {
				node, pod, _ := tree.Pair(key)
				if tree == keys.P2Healths {
					node, pod = pod, node
				}
				return keep(tree, types.NodeName(node), types.PodID(pod))
			}
		}
		return true
	}
	return request
}

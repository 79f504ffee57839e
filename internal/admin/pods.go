package admin

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/dsfarm/dsfarm/internal/api"
	"github.com/dsfarm/dsfarm/internal/consul"
	"github.com/dsfarm/dsfarm/internal/fleet"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/view"
	"github.com/dsfarm/dsfarm/pkg/labels"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// PodFilter picks pods. At most one of ID, Owner and Node is set.
type PodFilter struct {
	ID    types.PodID
	Owner types.SetRef
	Node  types.NodeName
	// Selector applies to the labels of the pod's node.
	Selector labels.Selector
}

// FindPods returns pods by node and id, and whether the filter names anything that exists.
func FindPods(ctx context.Context, client *consul.Client, f PodFilter) (pods []api.Pod, known bool, err error) {
	request := view.Nodes()
	if f.Node != "" {
		request = view.Node(f.Node)
	} else if f.Owner.ID != "" {
		request = request.And(view.Set(f.Owner))
	}
	state, err := view.Read(ctx, client, request)
	if err != nil {
		return nil, false, err
	}
	if err := f.readPods(ctx, client, state); err != nil {
		return nil, false, err
	}
	now, narrowed := time.Now(), f.Selector.String() != ""
	for _, node := range slices.SortedFunc(state.Nodes(), func(a, b *fleet.Node) int { return cmp.Compare(a.Name, b.Name) }) {
		if narrowed && !node.Labelling.Matches(f.Selector) {
			continue
		}
		for _, pod := range api.Pods(node, now) {
			if (f.ID == "" || pod.ID == f.ID) && (f.Owner.ID == "" || node.Pod(pod.ID).OwnedBy(f.Owner)) {
				pods = append(pods, pod)
			}
		}
	}
	switch {
	case len(pods) > 0:
		return pods, true, nil
	case f.Node != "":
		return nil, state.Node(f.Node).Exists(), nil
	case f.Owner.ID != "":
		return nil, state.Mentions(f.Owner), nil
	default:
		return nil, f.ID == "" || narrowed, nil
	}
}

func (f PodFilter) readPods(ctx context.Context, client *consul.Client, state *fleet.State) error {
	if f.Node != "" {
		return view.PodsOn(ctx, client, state, f.Node)
	}
	narrowed, nodes := f.Selector.String() != "", state.Select(f.Selector)
	if narrowed && len(nodes) <= view.FewNodes {
		return view.PodsOn(ctx, client, state, nodes...)
	}
	// A set that is invalid may own pods of another id than its spec's.
	id := f.ID
	if set := api.DescribeSet(state, f.Owner); f.Owner.ID != "" && set.Observed && set.Status.PodID == set.PodID {
		id = set.PodID
	}
	selected := types.NewNodeSet(nodes...)
	return view.Into(ctx, client, state, view.Pods(func(_ keys.Tree, node types.NodeName, pod types.PodID) bool {
		return (id == "" || pod == id) && (!narrowed || selected.Has(node))
	}))
}

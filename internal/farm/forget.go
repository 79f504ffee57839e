package farm

import (
	"context"
	"slices"
	"time"

	"github.com/dsfarm/dsfarm/internal/base/pace"
	"github.com/dsfarm/dsfarm/internal/consul"
	"github.com/dsfarm/dsfarm/internal/fleet"
	"github.com/dsfarm/dsfarm/internal/plan/rollout"
	"github.com/dsfarm/dsfarm/internal/plan/upkeep"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/internal/store/setstate"
	"github.com/dsfarm/dsfarm/internal/view"
	"github.com/dsfarm/dsfarm/pkg/types"
)

const (
	// endedFor is how long the leader itself must have seen that a node has ended. After
	// a restore or an outage, a live agent takes some seconds to get its lock again.
	endedFor = 30 * time.Second
	// rejoinedFor lets a forgotten node that is back report the pods that it keeps.
	rejoinedFor = time.Minute
)

// forgetter deletes the nodes that have been down for their --forget-after.
type forgetter struct {
	*term
	fence           kv.Op
	ended, rejoined lasting[types.NodeName]
}

func (t *term) forgetNodes(ctx context.Context, fence kv.Op) {
	f := forgetter{term: t, fence: fence}
	retry := pace.Backoff{Min: time.Second, Max: 10 * time.Minute}
	for ctx.Err() == nil {
		next, err := f.pass(ctx)
		switch {
		case ctx.Err() != nil:
		case err == nil:
			retry.Reset()
			_ = pace.Sleep(ctx, time.Second)
			t.forgetBell.Wait(ctx, until(next, leaderTick))
		case consul.IsConflict(err):
			_ = pace.Sleep(ctx, time.Second)
		default:
			t.log.WithError(err).Warn("cannot delete a node that has ended; under ACLs the farm also needs the policy forget.hcl")
			_ = retry.Wait(ctx)
		}
	}
}

func (f *forgetter) pass(ctx context.Context) (time.Time, error) {
	var (
		ended, rejoined []types.NodeName
		next            time.Time
	)
	now, patience := time.Now(), map[types.NodeName]time.Duration{}
	if current, _ := f.view.Current(); current {
		f.view.Read(func(state *fleet.State) {
			var nodes []*fleet.Node
			nodes, next = upkeep.Ended(state, now)
			for _, node := range nodes {
				ended, patience[node.Name] = append(ended, node.Name), min(endedFor, time.Duration(node.Record.ForgetAfter)*time.Second)
			}
			rejoined = upkeep.Rejoined(state)
		})
	}
	ended, nextEnded := f.ended.seeEach(ended, func(node types.NodeName) time.Duration { return patience[node] }, now)
	rejoined, nextRejoined := f.rejoined.see(rejoined, rejoinedFor, now)
	if len(rejoined) > 0 {
		if _, err := f.view.Commit(ctx, f.fence, upkeep.NoteForgotten(f.view.Entry(keys.Forgotten), nil, rejoined)); err != nil {
			return next, err
		}
	}
	stored := map[types.SetRef]*setstate.Folder{}
	for _, name := range slices.Sorted(slices.Values(ended)) {
		if err := f.forget(ctx, name, stored); err != nil {
			return next, err
		}
	}
	return pace.Earliest(next, nextEnded, nextRejoined), nil
}

// forget spares a node that a rollout waits for. Its charge would go with it, and a
// revision that kills hosts would take one more at each --forget-after.
func (f *forgetter) forget(ctx context.Context, name types.NodeName, stored map[types.SetRef]*setstate.Folder) error {
	var (
		owners []types.SetRef
		ops    []kv.Op
	)
	f.view.Read(func(state *fleet.State) {
		node := state.Node(name)
		if node.Alive || node.Record == nil {
			return
		}
		for _, pod := range node.Pods {
			if owner, owned := pod.Owner(); owned {
				owners = append(owners, owner)
			}
		}
		ops = append(upkeep.Forget(node), upkeep.NoteForgotten(state.Entry(keys.Forgotten), []types.NodeName{name}, nil))
	})
	for _, owner := range owners {
		if stored[owner] == nil {
			folder, err := view.LoadHistory(ctx, f.client, owner)
			if err != nil {
				return err
			}
			stored[owner] = folder
		}
		if folder := stored[owner]; folder.Lost != "" || rollout.Recorded(folder.State.Rollout, name) {
			return nil
		}
	}
	if ops == nil {
		return nil
	}
	if _, err := f.view.Commit(ctx, append(ops, f.fence)...); err != nil {
		return err
	}
	f.log.WithField("node", name).WithField("event", "forgotten").Info("deleted the node, which has been down for its --forget-after")
	return nil
}

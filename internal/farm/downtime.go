package farm

import (
	"context"
	"slices"
	"time"

	"github.com/dsfarm/dsfarm/internal/base/pace"
	"github.com/dsfarm/dsfarm/internal/consul"
	"github.com/dsfarm/dsfarm/internal/fleet"
	"github.com/dsfarm/dsfarm/internal/plan/upkeep"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// noteDowntime stores since when each silent node has been so. A P2 preparer has
// no lock to lose, so its silence is found at the next tick.
func (t *term) noteDowntime(ctx context.Context, fence kv.Op) {
	retry := pace.Backoff{Min: time.Second, Max: time.Minute}
	for first := true; ctx.Err() == nil; {
		if current, _ := t.view.Current(); !current {
			_ = pace.Sleep(ctx, time.Second)
			continue
		}
		if err := t.storeDowntime(ctx, fence, first); err != nil {
			if !consul.IsConflict(err) && ctx.Err() == nil {
				t.log.WithError(err).Warn("cannot store since when nodes are down; trying again")
			}
			_ = retry.Wait(ctx)
			continue
		}
		first = false
		retry.Reset()
		_ = pace.Sleep(ctx, time.Second)
		t.downtimeBell.Wait(ctx, leaderTick)
	}
}

// storeDowntime looks, the first time, whether a node went down before this farm led.
// Otherwise a fleet's long-dead nodes would all seem to have just gone down.
func (t *term) storeDowntime(ctx context.Context, fence kv.Op, first bool) error {
	var fallen, risen []types.NodeName
	t.view.Read(func(state *fleet.State) { fallen, risen = upkeep.Unmarked(state, time.Now()) })
	var ops []kv.Op
	for _, node := range risen {
		ops = append(ops, upkeep.MarkUp(node))
	}
	for _, node := range fallen {
		since := time.Now()
		if first {
			history, err := t.client.Get(ctx, keys.NodeEvents(node))
			if err != nil {
				return err
			}
			since = silentSince(history.Value, since)
		}
		ops = append(ops, upkeep.MarkDown(node, since))
	}
	for batch := range slices.Chunk(ops, kv.MaxOps-1) {
		if _, err := t.view.Commit(ctx, append([]kv.Op{fence}, batch...)...); err != nil {
			return err
		}
	}
	return nil
}

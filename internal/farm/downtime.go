package farm

import (
	"context"
	"slices"
	"time"

	"github.com/dsfarm/dsfarm/internal/base/pace"
	"github.com/dsfarm/dsfarm/internal/consul"
	"github.com/dsfarm/dsfarm/internal/fleet"
	"github.com/dsfarm/dsfarm/internal/plan"
	"github.com/dsfarm/dsfarm/internal/store/kv"
)

// noteDowntime stores since when each silent node has been so. A P2 preparer has
// no lock to lose, so its silence is found at the next tick.
func (t *term) noteDowntime(ctx context.Context, fence kv.Op) {
	retry := pace.Backoff{Min: time.Second, Max: time.Minute}
	for ctx.Err() == nil {
		if err := t.storeDowntime(ctx, fence); err != nil {
			if !consul.IsConflict(err) && ctx.Err() == nil {
				t.log.WithError(err).Warn("cannot store since when nodes are down; trying again")
			}
			_ = retry.Wait(ctx)
			continue
		}
		retry.Reset()
		_ = pace.Sleep(ctx, time.Second)
		t.downtimeBell.Wait(ctx, leaderTick)
	}
}

func (t *term) storeDowntime(ctx context.Context, fence kv.Op) error {
	if current, _ := t.view.Current(); !current {
		return nil
	}
	var ops []kv.Op
	t.view.Read(func(state *fleet.State) { ops = plan.NoteDowntime(state, time.Now()) })
	for batch := range slices.Chunk(ops, kv.MaxOps-1) {
		if _, err := t.view.Commit(ctx, append([]kv.Op{fence}, batch...)...); err != nil {
			return err
		}
	}
	return nil
}

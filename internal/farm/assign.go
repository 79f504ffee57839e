package farm

import (
	"context"
	"maps"
	"sync"
	"time"

	"github.com/dsfarm/dsfarm/internal/fleet"
	"github.com/dsfarm/dsfarm/internal/store/cluster"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// assignTick is how often every set's lock is looked at, changed or not.
const assignTick = 10 * time.Second

// assign starts and stops children so that this farm serves its share.
func (t *term) assign(ctx context.Context, group *sync.WaitGroup) error {
	shares := newShares(t.session, t.cfg.Timing.Probation)
	var sweptAt time.Time
	for ctx.Err() == nil {
		now := time.Now()
		var displaced bool
		t.view.Read(func(state *fleet.State) {
			identity, err := cluster.Parse(state.Entry(keys.Cluster).Value)
			displaced = err != nil || identity.ID != t.clusterID || state.Entry(t.memberKey()).Session != t.session
			if displaced {
				return
			}
			t.mu.Lock()
			defer t.mu.Unlock()
			if shares.meet(state.Entries(keys.Farms), now) || now.Sub(sweptAt) >= assignTick {
				sweptAt = now
				for _, ref := range state.Refs() {
					t.unassigned[ref] = struct{}{}
				}
			}
			maps.DeleteFunc(t.unassigned, func(ref types.SetRef, _ struct{}) bool {
				running := t.children[ref]
				move := shares.decide(ref, state.Mentions(ref), state.Entry(keys.Lock(ref)).Session, running != nil, now)
				switch move {
				case take:
					c := newChild(t, ref)
					t.children[ref] = c
					group.Go(func() { t.runChild(ctx, c) })
				case give:
					running.handOff.Store(true)
					running.bell.Ring()
				case rest, wait:
				}
				return move != wait
			})
		})
		if displaced {
			return errDisplaced
		}
		t.assignBell.Wait(ctx, shares.pause())
	}
	return ctx.Err()
}

func (t *term) runChild(ctx context.Context, c *child) {
	c.run(ctx)
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.children, c.ref)
	t.reassign(c.ref)
}

// reassign needs t.mu.
func (t *term) reassign(ref types.SetRef) {
	t.unassigned[ref] = struct{}{}
	t.assignBell.Ring()
}

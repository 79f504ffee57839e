package pager

import (
	"context"
	"slices"
	"time"

	"github.com/dsfarm/dsfarm/internal/base/pace"
	"github.com/dsfarm/dsfarm/internal/consul"
	"github.com/dsfarm/dsfarm/internal/fleet"
	"github.com/dsfarm/dsfarm/internal/store/alertbook"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// dispatch stores where each alert goes, and clears away the alerts and silences that are over.
func (c *Courier) dispatch(ctx context.Context, fence kv.Op) {
	var dispatcher alertbook.Dispatcher
	retry := pace.Backoff{Min: 20 * time.Millisecond, Max: 5 * time.Second}
	for ctx.Err() == nil {
		pause, err := c.dispatchOnce(ctx, &dispatcher, fence)
		if err == nil {
			retry.Reset()
			c.bell.Wait(ctx, pause)
			continue
		}
		if consul.IsConflict(err) {
			_ = c.cfg.View.Sync(ctx, keys.Leader, string(keys.Alerts)) // the view reports its own faults
		} else if ctx.Err() == nil {
			c.cfg.Log.WithError(err).Warn("cannot store where alerts go; trying again")
		}
		_ = retry.Wait(ctx)
	}
}

// dispatchOnce returns how long the next look can wait.
func (c *Courier) dispatchOnce(ctx context.Context, dispatcher *alertbook.Dispatcher, fence kv.Op) (time.Duration, error) {
	desk, upkeep := c.desk()
	if len(upkeep) > 0 || slices.ContainsFunc(desk.Records, func(s alertbook.Stored) bool { return lacksAudiences(s, desk.Silences) }) {
		// A silence or a spec that was written before the alert must count.
		if err := c.cfg.View.Sync(ctx, string(keys.Approvals), string(keys.DaemonSets), string(keys.Controllers)); err != nil {
			return 0, err
		}
		// That read vouches for no alert that has come since.
		records := desk.Records
		desk, upkeep = c.desk()
		desk.Records = records
	}
	if len(upkeep) > 0 {
		return 0, c.commitEach(ctx, fence, upkeep)
	}
	for i, stored := range desk.Records {
		if lacksAudiences(stored, desk.Silences) {
			audiences, err := c.audiences(ctx, stored.Record)
			if err != nil {
				return 0, err
			}
			desk.Records[i].Audiences = audiences
		}
	}
	orders := dispatcher.Decide(desk)
	if err := c.commitEach(ctx, fence, orders.Writes); err != nil || len(orders.Writes) > 0 && len(orders.Stranded) == 0 {
		return 0, err
	}
	for _, stored := range orders.Stranded {
		c.cfg.Log.WithField("alert", stored.Key).Error("the alert is over, but went to a sender that this farm does not have; resolve it there by hand: " + stored.Summary)
	}
	pause := routeTick
	if !orders.Next.IsZero() {
		pause = min(pause, time.Until(orders.Next))
	}
	for _, silence := range desk.Silences {
		if silence.Error == "" {
			pause = min(pause, time.Until(silence.Until))
		}
	}
	return pause, nil
}

func (c *Courier) commitEach(ctx context.Context, fence kv.Op, ops []kv.Op) error {
	for _, op := range ops {
		if _, err := c.cfg.View.Commit(ctx, fence, op); err != nil {
			return err
		}
	}
	return nil
}

// desk also returns the writes that the silences need.
func (c *Courier) desk() (desk alertbook.Desk, upkeep []kv.Op) {
	s := c.settings.Load()
	desk = alertbook.Desk{Routing: s.routing, Known: s.known(), Now: time.Now()}
	c.cfg.View.Read(func(state *fleet.State) {
		desk.Records = state.Alerts.All()
		desk.Silences, upkeep = alertbook.ReadSilences(state.EntriesUnder(keys.Approvals, keys.Silences), desk.Now)
	})
	return desk, upkeep
}

func lacksAudiences(stored alertbook.Stored, silences alertbook.Silences) bool {
	if len(stored.Audiences) > 0 || stored.Group != "" {
		return false
	}
	_, silenced := silences.Covering(stored.Record)
	return !silenced
}

// audiences returns one for each of an alert's sets, or one for an alert about none.
func (c *Courier) audiences(ctx context.Context, r alertbook.Record) (all []alertbook.Audience, err error) {
	if len(r.Sets) == 0 {
		return []alertbook.Audience{alertbook.NewAudience(r.Alert, *c.datacenter.Load(), types.SetRef{}, nil)}, nil
	}
	for _, ref := range r.Sets {
		spec, err := c.lastSpec(ctx, ref)
		if err != nil {
			return nil, err
		}
		all = append(all, alertbook.NewAudience(r.Alert, *c.datacenter.Load(), ref, spec))
	}
	return all, nil
}

// lastSpec returns a set's last valid spec, if it has had one. A set that is broken
// or deleted still has an owner.
func (c *Courier) lastSpec(ctx context.Context, ref types.SetRef) (spec *types.Spec, err error) {
	c.cfg.View.Read(func(state *fleet.State) {
		if set := state.Set(ref); set != nil {
			spec = set.Spec
		}
	})
	if named := types.CheckName(ref.ID) == nil; spec != nil || !named {
		return spec, nil
	}
	entry, err := c.cfg.Client.Get(ctx, keys.LastSpec(ref))
	if err != nil {
		return nil, err
	}
	return fleet.ParseSet(ref, entry).Spec, nil
}

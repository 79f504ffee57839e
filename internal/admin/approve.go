package admin

import (
	"context"
	"slices"
	"strconv"

	"github.com/dsfarm/dsfarm/internal/admin/forecast"
	"github.com/dsfarm/dsfarm/internal/fleet"
	"github.com/dsfarm/dsfarm/internal/plan"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/internal/store/status"
	"github.com/dsfarm/dsfarm/internal/view"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// Approve lets held removals go: at most limit of them, or all if it is zero.
func (o Operator) Approve(ctx context.Context, ref types.SetRef, limit int) (*Outcome, error) {
	return o.approving(ctx, ref, func(d *draft, st status.Status) (string, error) {
		held := st.Reasons[status.RemovalHeld]
		if held == 0 {
			d.notef("the guard holds no pod of %s, so there is nothing to approve", ref)
			if awaitsPromotion(st) {
				d.notef("its canary awaits promotion: dsfarm rollout promote %s", ref)
			}
			return "", nil
		}
		if limit > 0 {
			held = min(held, limit)
		}
		return strconv.Itoa(held), nil
	})
}

// Promote lets a canary, or a wave that bakes, go on.
func (o Operator) Promote(ctx context.Context, ref types.SetRef) (*Outcome, error) {
	return o.approving(ctx, ref, func(d *draft, st status.Status) (string, error) {
		switch baking := st.Bake != (status.Bake{}); {
		case baking && !o.Force:
			return "", refusef("%s has yet to finish its bake. Follow it with 'dsfarm rollout status %[1]s', or pass --force to go on without the rest of this bake", ref)
		case !st.Canary && !baking:
			d.notef("%s is %s and has no canary or bake, so there is nothing to promote", ref, st.State)
			return "", nil
		case !awaitsPromotion(st) && !o.Force:
			return "", refusef("the canary of %s does not await promotion: it is not available yet, or it is promoted automatically. "+
				"Follow it with 'dsfarm rollout status %[1]s', or pass --force to go on without it", ref)
		default:
			return plan.Promote, nil
		}
	})
}

func awaitsPromotion(st status.Status) bool {
	return slices.ContainsFunc(st.Problems, func(p status.Problem) bool { return p.Reason == status.AwaitsPromotion })
}

// approving writes the approval, if any, that judge finds a set in need of.
func (o Operator) approving(ctx context.Context, ref types.SetRef, judge func(*draft, status.Status) (string, error)) (*Outcome, error) {
	return o.run(ctx, func() (*draft, error) {
		scene, err := o.sceneOf(ctx, ref)
		if err != nil {
			return nil, err
		}
		// The new approval replaces one that no farm has used yet.
		old := scene.State.Entry(keys.Approval(ref))
		scene.Commit([]kv.Op{{Verb: kv.Delete, Key: old.Key}})
		d, preview := newDraft(), scene.Preview(ref)
		value, err := judge(d, preview.Status)
		if err != nil {
			return nil, err
		}
		change := Change{Object: ref.String(), Key: o.Client.Prefix().Full(old.Key), Result: Updated}
		if value == "" {
			d.add(change)
			return d, nil
		}
		change.Fields = []Field{{Name: "approval", To: &value}}
		ops := approval(old, value)
		if preview.Spec.Exists() {
			ops = append(ops, kv.Unchanged(preview.Spec.Key, preview.Spec.ModifyIndex))
		}
		d.add(change, ops...)
		d.Forecast = scene.Forecast(ops)
		return d, nil
	})
}

// approval gives the key a new index even if it has this value, because a farm
// tells an approval's age by that.
func approval(old kv.Entry, value string) []kv.Op {
	put := kv.Put(old.Key, 0, []byte(value))
	if !old.Exists() {
		return []kv.Op{put}
	}
	return []kv.Op{kv.Unchanged(old.Key, old.ModifyIndex), kv.Remove(old.Key, old.ModifyIndex), put}
}

// sceneOf loads sets that each have a spec or pods.
func (o Operator) sceneOf(ctx context.Context, refs ...types.SetRef) (*forecast.Scene, error) {
	scene, err := forecast.Read(ctx, o.Client, view.Scope{Sets: refs})
	if err != nil {
		return nil, err
	}
	for _, ref := range refs {
		if scene.State.Set(ref) == nil && scene.State.OwnedCount(ref) == 0 {
			return nil, NoSuchSet{ref}
		}
	}
	return scene, nil
}

// specEntry returns a set's spec as stored, or an absent entry.
func specEntry(state *fleet.State, ref types.SetRef) kv.Entry {
	if set := state.Set(ref); set != nil {
		return set.Entry
	}
	return kv.Entry{Key: keys.Spec(ref)}
}

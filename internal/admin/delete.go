package admin

import (
	"context"
	"strconv"

	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// Delete deletes specs, and in the same transaction approves the removal of the
// pods that each set owns. A set that has lost its spec already is only approved.
func (o Operator) Delete(ctx context.Context, refs []types.SetRef) (*Outcome, error) {
	return o.run(ctx, func() (*draft, error) {
		scene, err := o.sceneOf(ctx, refs...)
		if err != nil {
			return nil, err
		}
		d, state := newDraft(), scene.State
		for _, ref := range refs {
			ops := deleteOps(specEntry(state, ref))
			if owned := state.OwnedCount(ref); owned > 0 {
				ops = append(ops, approval(state.Entry(keys.Approval(ref)), strconv.Itoa(owned))...)
			}
			d.add(o.deletion(ref), ops...)
		}
		d.Forecast = scene.Forecast(d.ops())
		return d, nil
	})
}

func (o Operator) deletion(ref types.SetRef) Change {
	return Change{Object: ref.String(), Key: o.Client.Prefix().Full(keys.Spec(ref)), Result: Deleted}
}

// deleteOps checks that a key is as it was read, and deletes it if it exists.
func deleteOps(entry kv.Entry) []kv.Op {
	ops := []kv.Op{kv.Unchanged(entry.Key, entry.ModifyIndex)}
	if entry.Exists() {
		ops = append(ops, kv.Remove(entry.Key, entry.ModifyIndex))
	}
	return ops
}

package admin

import (
	"context"
	"strings"
	"time"

	"github.com/dsfarm/dsfarm/internal/base/words"
	"github.com/dsfarm/dsfarm/internal/fleet"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/internal/store/nodeinfo"
	"github.com/dsfarm/dsfarm/pkg/labels"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// Freeze stops all changes to a set's pods. It reads next to nothing, so that it takes
// effect at once.
func (o Operator) Freeze(ctx context.Context, ref types.SetRef, reason string) (*Outcome, error) {
	return o.run(ctx, func() (*draft, error) {
		// A deleted set that still has pods has a status.
		for _, key := range []string{keys.Spec(ref), keys.Status(ref)} {
			if entry, err := o.Client.Get(ctx, key); err != nil {
				return nil, err
			} else if entry.Exists() {
				return o.draftFreeze(ctx, ref, reason)
			}
		}
		return nil, NoSuchSet{ref}
	})
}

func (o Operator) draftFreeze(ctx context.Context, ref types.SetRef, reason string) (*draft, error) {
	old, err := o.Client.Get(ctx, keys.Freeze(ref))
	if err != nil {
		return nil, err
	}
	d, change := newDraft(), o.orderChange(ref, old.Key, Field{Name: "freeze", To: &reason})
	if old.Exists() && string(old.Value) == reason {
		d.add(change)
	} else {
		d.add(change, kv.Put(old.Key, old.ModifyIndex, []byte(reason)))
	}
	return d, nil
}

// Unfreeze undoes Freeze, even if the set is gone.
func (o Operator) Unfreeze(ctx context.Context, ref types.SetRef) (*Outcome, error) {
	return o.run(ctx, func() (*draft, error) {
		old, err := o.Client.Get(ctx, keys.Freeze(ref))
		if err != nil {
			return nil, err
		}
		d, change := newDraft(), o.orderChange(ref, old.Key, Field{Name: "freeze", From: new(string(old.Value))})
		scene, err := o.sceneOf(ctx, ref)
		if !old.Exists() {
			change.Fields = nil
			d.add(change)
			return d, err
		}
		d.add(change, kv.Remove(old.Key, old.ModifyIndex))
		if err == nil { // No failure to forecast keeps a set frozen.
			d.Forecast = scene.Forecast(d.ops())
		}
		return d, nil
	})
}

func (o Operator) orderChange(ref types.SetRef, key string, field Field) Change {
	return Change{Object: ref.String(), Key: o.Client.Prefix().Full(key), Result: Updated, Fields: []Field{field}}
}

// refuseFrozen turns down a change to a set that an operator has frozen.
func refuseFrozen(state *fleet.State, ref types.SetRef) error {
	freeze := state.Freeze(ref)
	if freeze == nil {
		return nil
	}
	return refusef(NothingWritten+"%s is frozen (%q). When that is over, run: dsfarm unfreeze %[1]s", ref, freeze.Reason)
}

// RestartSet has the pods on the nodes that match restarted, as a rollout would.
func (o Operator) RestartSet(ctx context.Context, ref types.SetRef, when labels.Selector) (*Outcome, error) {
	value := strings.TrimSpace(time.Now().UTC().Format("20060102-150405.000 ") + when.String())
	return o.run(ctx, func() (*draft, error) {
		set, err := o.validSet(ctx, ref)
		if err != nil {
			return nil, err
		}
		scene, err := o.sceneOf(ctx, ref)
		if err != nil {
			return nil, err
		}
		if err := refuseFrozen(scene.State, ref); err != nil {
			return nil, err
		}
		able, unable := restartable(scene.State, set, when)
		if len(able) == 0 {
			return nil, refusef("%s has no pod to restart on a live node that matches, and whose agent has the feature %s", ref, nodeinfo.FeatureRestart)
		}
		d, old := newDraft(), scene.State.Entry(keys.Restart(ref))
		if len(unable) > 0 {
			d.notef("the pods on %s are left alone, because those nodes are down, or their agents lack the feature %s", words.Some(unable.Sorted()), nodeinfo.FeatureRestart)
		}
		if old.Exists() {
			d.notef("this takes the place of a restart that had not finished")
		}
		if set.Spec.Disabled || set.Spec.Rollout.Paused {
			d.notef("%s is disabled or paused, so the restart waits", ref)
		}
		d.add(o.orderChange(ref, old.Key, Field{Name: "restart", To: &value}), kv.Put(old.Key, old.ModifyIndex, []byte(value)))
		d.Forecast = scene.Forecast(d.ops())
		return d, nil
	})
}

// restartable sorts the set's nodes that match by whether their pod can be restarted.
func restartable(state *fleet.State, set *fleet.Set, when labels.Selector) (able, unable types.NodeSet) {
	able, unable = types.NodeSet{}, types.NodeSet{}
	for node := range state.Nodes() {
		switch {
		case !node.Pod(set.Spec.Manifest.ID).OwnedBy(set.Ref) || !node.Labelling.Matches(when):
		case node.Alive && node.Has(nodeinfo.FeatureRestart):
			able.Add(node.Name)
		default:
			unable.Add(node.Name)
		}
	}
	return able, unable
}

package admin

import (
	"context"
	"fmt"

	"github.com/dsfarm/dsfarm/internal/fleet"
	"github.com/dsfarm/dsfarm/internal/spec/edit"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/internal/view"
	"github.com/dsfarm/dsfarm/pkg/rc"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// Disable stops all changes to some sets' pods.
func (o Operator) Disable(ctx context.Context, refs []types.SetRef) (*Outcome, error) {
	return o.brake(ctx, refs, edit.Disabled(true))
}

// Enable undoes Disable.
func (o Operator) Enable(ctx context.Context, refs []types.SetRef) (*Outcome, error) {
	return o.edit(ctx, refs, edit.Disabled(false))
}

// Pause stops some sets' rollouts.
func (o Operator) Pause(ctx context.Context, refs []types.SetRef) (*Outcome, error) {
	return o.brake(ctx, refs, edit.Paused(true))
}

// Resume undoes Pause.
func (o Operator) Resume(ctx context.Context, refs []types.SetRef) (*Outcome, error) {
	return o.edit(ctx, refs, edit.Paused(false))
}

// Scale sets a replication controller's replicas_desired.
func (o Operator) Scale(ctx context.Context, ref types.SetRef, replicas int) (*Outcome, error) {
	return o.edit(ctx, []types.SetRef{ref}, edit.Replicas(replicas))
}

// brake makes an edit that only stops things. It reads nothing but the specs, so
// that it takes effect at once.
func (o Operator) brake(ctx context.Context, refs []types.SetRef, change edit.Change) (*Outcome, error) {
	return o.run(ctx, func() (*draft, error) {
		d, _, err := o.draftEdits(ctx, refs, change)
		return d, err
	})
}

func (o Operator) edit(ctx context.Context, refs []types.SetRef, change edit.Change) (*Outcome, error) {
	return o.run(ctx, func() (*draft, error) {
		d, edited, err := o.draftEdits(ctx, refs, change)
		if err != nil || len(edited) == 0 {
			return d, err
		}
		state, err := o.base(ctx)
		if err != nil {
			return nil, err
		}
		for _, set := range edited {
			if set.Spec.Disabled {
				d.notef("%s is disabled, so none of its pods changes until you run: dsfarm enable %[1]s", set.Ref)
			} else if set.Spec.Rollout.Paused {
				d.notef("the rollout of %s is paused, so no pod is updated until you run: dsfarm rollout resume %[1]s", set.Ref)
			}
		}
		return o.refuseHarm(ctx, d, state, view.Scope{Proposed: edited})
	})
}

// draftEdits also returns the specs that change, as they would be.
func (o Operator) draftEdits(ctx context.Context, refs []types.SetRef, change edit.Change) (d *draft, edited []*fleet.Set, err error) {
	d = newDraft()
	for _, ref := range refs {
		old, err := o.validSet(ctx, ref)
		if err != nil {
			return nil, nil, err
		}
		value, err := change(editable(old))
		if err != nil {
			return nil, nil, fmt.Errorf("%s: %w", ref, err)
		}
		set := fleet.ParseSet(ref, kv.Entry{Key: old.Entry.Key, Value: value})
		change, ops := o.specChange(old, set)
		if change.brings != "" { // only an undo edits a manifest
			undone, err := o.Client.Get(ctx, keys.Undone.Set(ref))
			if err != nil {
				return nil, nil, err
			}
			ops = append(ops, noteUndone(undone, change.brings, old.Blueprint.Revision)...)
		}
		d.add(change, ops...)
		if len(ops) > 0 {
			edited = append(edited, set)
		}
	}
	return d, edited, nil
}

// editable returns a valid set's spec in the form that a change takes.
func editable(set *fleet.Set) edit.Spec {
	return edit.Spec{Value: set.Entry.Value, Parsed: wholeSpec(set), Parse: func(value []byte) (rc.Spec, error) {
		edited := fleet.ParseSet(set.Ref, kv.Entry{Value: value})
		if edited.Err != nil {
			return rc.Spec{}, edited.Err
		}
		return wholeSpec(edited), nil
	}}
}

func wholeSpec(set *fleet.Set) rc.Spec {
	if set.Controller != nil {
		return *set.Controller
	}
	return rc.Spec{Spec: *set.Spec}
}

func (o Operator) validSet(ctx context.Context, ref types.SetRef) (*fleet.Set, error) {
	entry, err := o.Client.Get(ctx, keys.Spec(ref))
	if err != nil {
		return nil, err
	}
	if !entry.Exists() {
		return nil, NoSuchSet{ref}
	}
	set := fleet.ParseSet(ref, entry)
	if set.Err != nil {
		return nil, fmt.Errorf("%s is frozen, because its spec is invalid: %w. Apply a valid one; if a farm saw one, this prints it: consul kv get %s",
			ref, set.Err, o.Client.Prefix().Arg(keys.LastSpec(ref)))
	}
	return set, nil
}

package admin

import (
	"context"
	"errors"

	"github.com/dsfarm/dsfarm/internal/fleet"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/view"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// UndoStep returns the revision of a set's spec, and the one that Undo would go back to if
// it were given none. The first may come with an error about the second.
func (o Operator) UndoStep(ctx context.Context, ref types.SetRef) (from, to types.Revision, err error) {
	set, err := o.validSet(ctx, ref)
	if err != nil {
		return "", "", err
	}
	to, err = o.revisionBefore(ctx, set)
	return set.Blueprint.Revision, to, err
}

func (o Operator) revisionBefore(ctx context.Context, set *fleet.Set) (types.Revision, error) {
	h, err := view.LoadHistory(ctx, o.Client, set.Ref)
	if err != nil {
		return "", err
	}
	return pickRevision(set.Ref, h.State.History, set.Blueprint.Revision, "")
}

// WayBack says how the applying of one spec could be taken back.
type WayBack struct {
	Set types.SetRef
	// Result is what applying the spec does.
	Result Result
	// To is the revision to go back to. It is empty if there is none, or if the spec
	// changes other fields alone.
	To types.Revision
}

// WayBack is for a spec that is about to be applied.
func (o Operator) WayBack(ctx context.Context, set *fleet.Set) (WayBack, error) {
	entry, err := o.Client.Get(ctx, keys.Spec(set.Ref))
	if err != nil || !entry.Exists() {
		return WayBack{Set: set.Ref, Result: Created}, err
	}
	change, ops := o.specChange(fleet.ParseSet(set.Ref, entry), set)
	way := WayBack{Set: set.Ref, Result: Updated}
	if len(ops) == 0 {
		way.Result = Unchanged
	} else if change.brings == "" {
		return way, nil
	}
	way.To, err = o.revisionBefore(ctx, set)
	if errors.As(err, new(NotFound)) || errors.As(err, new(Refusal)) {
		err = nil
	}
	return way, err
}

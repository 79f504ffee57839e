package admin

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dsfarm/dsfarm/internal/spec/blueprint"
	"github.com/dsfarm/dsfarm/internal/spec/edit"
	"github.com/dsfarm/dsfarm/internal/store/setstate"
	"github.com/dsfarm/dsfarm/internal/view"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// Undo puts an earlier manifest, with its overrides, back in a set's spec. to is a revision, the start
// of one, or empty for the latest other one that rolled out.
func (o Operator) Undo(ctx context.Context, ref types.SetRef, to string) (*Outcome, error) {
	return o.edit(ctx, []types.SetRef{ref}, func(old edit.Spec) ([]byte, error) {
		h, err := view.LoadHistory(ctx, o.Client, ref)
		if err != nil {
			return nil, err
		}
		if h.Lost != "" {
			return nil, fmt.Errorf("the history of %s %s, so there is nothing to go back to; see: dsfarm describe %[1]s", ref, h.Lost)
		}
		revision, err := pickRevision(ref, h.State.History, blueprint.New(old.Parsed.Manifest, old.Parsed.Overrides).Revision, to)
		if err != nil {
			return nil, err
		}
		if h.Blueprints[revision] == nil {
			return nil, fmt.Errorf("the manifest of revision %s is no longer stored; apply a file that has it", revision)
		}
		// If two people undo at once, the loser must not undo the undoing.
		to = string(revision)
		return edit.Revision(h.Blueprints[revision])(old)
	})
}

func pickRevision(ref types.SetRef, history []setstate.Past, current types.Revision, to string) (types.Revision, error) {
	lister := "'dsfarm rollout history " + ref.String() + "' lists the revisions"
	if to != "" {
		matches := slices.DeleteFunc(slices.Clone(history), func(p setstate.Past) bool { return !strings.HasPrefix(string(p.Revision), to) })
		switch len(matches) {
		case 0:
			return "", NotFound{fmt.Errorf("it has no revision %q; %s", to, lister)}
		case 1:
			return matches[0].Revision, nil
		default:
			return "", fmt.Errorf("%d revisions start with %q; give more digits", len(matches), to)
		}
	}
	others := slices.DeleteFunc(slices.Clone(history), func(p setstate.Past) bool { return p.Revision == current })
	for _, past := range slices.Backward(others) {
		if past.Good {
			return past.Revision, nil
		}
	}
	switch {
	case len(others) == 0:
		return "", NotFound{errors.New("it has no earlier revision to go back to")}
	case slices.ContainsFunc(history, func(p setstate.Past) bool { return p.Good }):
		return "", refusef("it is at %s, the only revision that ever rolled out. Name another with --to; %s", current, lister)
	default:
		// No revision of a set that nothing reports on is ever known to be good.
		return others[len(others)-1].Revision, nil
	}
}

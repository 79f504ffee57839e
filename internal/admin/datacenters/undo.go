package datacenters

import (
	"fmt"
	"slices"

	"github.com/dsfarm/dsfarm/internal/admin"
	"github.com/dsfarm/dsfarm/internal/admin/forecast"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// Step is what an undo would do in one datacenter. From is empty if that is not known.
type Step struct {
	Datacenter string
	From, To   types.Revision
}

// CommonRevision returns the revision that the first datacenter would go back to, unless
// another has a third one: then the first may not have the release that is to be undone.
func CommonRevision(steps []Step) (types.Revision, error) {
	first := steps[0]
	for _, other := range steps[1:] {
		if other.From != "" && other.From != first.From && other.From != first.To {
			return "", fmt.Errorf("%s would go back from %s to %s, and %s has %s", first.Datacenter, first.From, first.To, other.Datacenter, other.From)
		}
	}
	return first.To, nil
}

// Reached is one datacenter that a release may have changed.
type Reached struct {
	Datacenter string
	Ways       []admin.WayBack
	// Outcome is nil if it is not known what was written.
	Outcome *admin.Outcome
}

// undoneByDeleting reports whether a set is new, and so are all its pods. Deleting one that
// took over or adopted pods would stop what ran before the release.
func (r Reached) undoneByDeleting(way admin.WayBack) bool {
	return way.Result == admin.Created && r.Outcome != nil && !slices.ContainsFunc(r.Outcome.Sets, func(set forecast.Set) bool {
		return set.SetRef == way.Set && len(set.Eventually.TakeOver)+len(set.Eventually.Adopt) > 0
	})
}

// Undoing takes a set back in some datacenters. With no revision and no deletion, only the
// earlier files can.
type Undoing struct {
	Set         types.SetRef
	To          types.Revision
	Delete      bool
	Datacenters []string
}

// Undoings returns what takes a release back. A release that is resumed finds its specs
// stored already, so beside the sets that this run changed it takes the one that failed,
// or the only one. The other sets of a folder may be as they have been for months.
func Undoings(reached []Reached, failed string) (all []Undoing) {
	concerned := map[types.SetRef]bool{}
	for _, r := range reached {
		for _, way := range r.Ways {
			if way.Result != admin.Unchanged || way.Set.String() == failed || len(r.Ways) == 1 {
				concerned[way.Set] = true
			}
		}
	}
	for _, r := range reached {
		for _, way := range r.Ways {
			if !concerned[way.Set] {
				continue
			}
			deletes := r.undoneByDeleting(way)
			at := slices.IndexFunc(all, func(u Undoing) bool { return u.Set == way.Set && u.To == way.To && u.Delete == deletes })
			if at < 0 {
				at, all = len(all), append(all, Undoing{Set: way.Set, To: way.To, Delete: deletes})
			}
			all[at].Datacenters = append(all[at].Datacenters, r.Datacenter)
		}
	}
	return all
}

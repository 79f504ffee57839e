package admin

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/dsfarm/dsfarm/internal/admin/forecast"
	"github.com/dsfarm/dsfarm/internal/base/words"
	"github.com/dsfarm/dsfarm/internal/fleet"
	"github.com/dsfarm/dsfarm/internal/store/alertbook"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/internal/view"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// Apply stores valid specs, byte for byte. A dry run has a forecast even if
// they are stored already.
func (o Operator) Apply(ctx context.Context, sets []*fleet.Set, source Source) (*Outcome, error) {
	if source.Prune && len(sets) == 0 {
		return nil, refusef("there is no spec, so pruning would delete every set of the source %s", source.Name)
	}
	sets = slices.SortedFunc(slices.Values(sets), func(a, b *fleet.Set) int { return fleet.CompareRefs(a.Ref, b.Ref) })
	return o.run(ctx, func() (*draft, error) {
		state, err := o.base(ctx, keys.Approvals)
		if err != nil {
			return nil, err
		}
		d := newDraft()
		var (
			concerned []*fleet.Set
			frozen    error
		)
		for _, set := range sets {
			if err := checkKind(state, set.Ref); err != nil {
				return nil, err
			}
			change, ops := o.specChange(state.Set(set.Ref), set)
			if len(ops) > 0 {
				frozen = cmp.Or(frozen, refuseFrozen(state, set.Ref))
			}
			// What was left to approve the removal of an earlier set must not serve this one.
			if stale := state.Entry(keys.Approval(set.Ref)); change.Result == Created && stale.Exists() {
				ops = append(ops, kv.Remove(stale.Key, stale.ModifyIndex))
			}
			if len(ops) > 0 || o.DryRun {
				concerned = append(concerned, set)
			}
			change, ops = source.stamping(state, set, change, ops)
			d.add(change, append(ops, source.shipping(state, set.Ref, change.brings)...)...)
		}
		gone := source.pruned(state, sets)
		scope := view.Scope{Proposed: concerned}
		for _, set := range gone {
			frozen = cmp.Or(frozen, refuseFrozen(state, set.Ref))
			// Unlike Delete, this approves no removal.
			d.add(o.deletion(set.Ref), slices.Concat(deleteOps(set.Entry), deleteOps(state.Entry(keys.Sources.Set(set.Ref))))...)
			scope.Sets = append(scope.Sets, set.Ref)
		}
		d.joinHandovers(slices.Concat(sets, gone), gone)
		objections := source.objections(state, sets, gone)
		d, err = o.refuseHarm(ctx, d, state, scope)
		switch {
		case frozen != nil && d != nil:
			return d, frozen
		case err != nil:
			return d, err
		case len(objections) > 0 && source.Name != "" && !o.Force:
			return d, refusef(NothingWritten+"%s\n--force goes on regardless", strings.Join(objections, "\nAlso, "))
		default:
			d.Warnings = append(d.Warnings, objections...)
			return d, nil
		}
	})
}

// specChange returns the change from one spec, which may be nil, to another.
func (o Operator) specChange(old, set *fleet.Set) (Change, []kv.Op) {
	key := keys.Spec(set.Ref)
	change := Change{Object: set.Ref.String(), Key: o.Client.Prefix().Full(key), Result: Created}
	if old == nil || old.Err != nil || old.Blueprint.Revision != set.Blueprint.Revision {
		change.brings = set.Blueprint.Revision
	}
	if old == nil {
		return change, []kv.Op{kv.Put(key, 0, set.Entry.Value)}
	}
	if bytes.Equal(old.Entry.Value, set.Entry.Value) {
		return change, nil
	}
	change.Result = Updated
	if old.Err == nil {
		change.Fields, change.ManifestDiff = differences(settings(old), settings(set)), ManifestDiff(old.Blueprint, set.Blueprint)
	}
	return change, []kv.Op{kv.Put(key, old.Entry.ModifyIndex, set.Entry.Value)}
}

// checkKind catches a file that has lost or gained replicas_desired. Stored as it
// is, the first would put a pod on every node that it selects.
func checkKind(state *fleet.State, ref types.SetRef) error {
	twin, cause := types.SetRef{Kind: types.ReplicationController, ID: ref.ID}, "has no replicas_desired, so it would make a daemon set"
	if ref.Kind == types.ReplicationController {
		twin.Kind, cause = types.DaemonSet, "has replicas_desired, so it would make a replication controller"
	}
	if state.Set(ref) != nil || state.Set(twin) == nil {
		return nil
	}
	return refusef("%s exists, and the file for %q %s beside it. Mend the file, or give it another id. "+
		"To change the set's kind, first run: dsfarm delete %[1]s --keep-pods", twin, ref.ID, cause)
}

// refuseHarm forecasts a draft that stores some specs, and refuses it if it does harm.
func (o Operator) refuseHarm(ctx context.Context, d *draft, state *fleet.State, scope view.Scope) (*draft, error) {
	scene, err := forecast.Load(ctx, o.Client, state, scope)
	if err != nil {
		return nil, err
	}
	for _, set := range scope.Proposed {
		if err := state.Invalid(set); err != nil {
			return nil, refusef("%s: %w", set.Ref, err)
		}
	}
	d.Forecast = scene.Forecast(d.ops())
	for _, c := range d.Conflicts {
		if c.Alert == alertbook.Contention && c.New && !o.Force {
			return d, refusef(NothingWritten+"%s and %s would contend for pod %s on %s. Narrow a selector, or pass --force",
				c.Sets[0], c.Sets[1], c.PodID, words.Count(len(c.Nodes), "node"))
		}
	}
	return d, nil
}

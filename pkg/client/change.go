package client

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/dsfarm/dsfarm/internal/admin"
	"github.com/dsfarm/dsfarm/internal/admin/specfile"
	"github.com/dsfarm/dsfarm/internal/fleet"
	"github.com/dsfarm/dsfarm/internal/spec/edit"
	"github.com/dsfarm/dsfarm/internal/store/changelog"
	"github.com/dsfarm/dsfarm/pkg/labels"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// Result is what a change did or, in a dry run, would do.
type Result struct {
	// Changed names what was created, updated or deleted, as in ds/logs or node/web1.
	Changed []string
	// Warnings are for people, and their wording may change.
	Warnings []string
}

// ApplyOptions are the flags of dsfarm apply.
type ApplyOptions struct {
	// Cause says why, in up to 200 bytes, for the history and the events.
	Cause string
	// DryRun does all but the writing.
	DryRun bool
	// Force overrides the refusals that dsfarm apply --force does.
	Force bool
	// Source stamps the sets with a name. Apply then refuses to ship a revision that was
	// taken back, to undo a disable or a pause, or to take another source's set.
	Source string
	// Prune deletes the sets of Source that are not among the specs.
	Prune bool
}

// Apply stores specs byte for byte, each under its id, or none if one is invalid or
// refused. A spec with replicas_desired is a replication controller.
func (c *Client) Apply(ctx context.Context, specs map[types.SetID][]byte, options ApplyOptions) (Result, error) {
	source := admin.Source{Name: options.Source, Prune: options.Prune}
	if err := source.Check(); err != nil {
		return Result{}, fmt.Errorf("the source: %w", err)
	}
	var (
		sets     []*fleet.Set
		warnings []string
	)
	for _, id := range slices.Sorted(maps.Keys(specs)) {
		set, err := specfile.Parse(slices.Clone(specs[id]), id)
		if err != nil {
			return Result{}, fmt.Errorf("the spec %q: %w", id, err)
		}
		sets = append(sets, set)
		for _, warning := range set.Spec.Warnings {
			warnings = append(warnings, fmt.Sprintf("%s: %s", set.Ref, warning))
		}
	}
	operator := admin.Operator{Command: "apply", Cause: options.Cause, DryRun: options.DryRun, Force: options.Force}
	result, err := c.change(operator, func(o admin.Operator) (*admin.Outcome, error) { return o.Apply(ctx, sets, source) })
	result.Warnings = append(warnings, result.Warnings...)
	return result, err
}

// DeleteOptions are the flags of dsfarm delete. Their meaning is that in ApplyOptions.
type DeleteOptions struct {
	Cause  string
	DryRun bool
}

// Delete deletes a set, and approves the removal of its pods.
func (c *Client) Delete(ctx context.Context, set types.SetRef, options DeleteOptions) (Result, error) {
	if err := checkSet(set); err != nil {
		return Result{}, err
	}
	operator := admin.Operator{Command: "delete", Cause: options.Cause, DryRun: options.DryRun}
	return c.change(operator, func(o admin.Operator) (*admin.Outcome, error) { return o.Delete(ctx, []types.SetRef{set}) })
}

// LabelOptions are the further arguments of dsfarm label. Cause and DryRun are as in
// ApplyOptions.
type LabelOptions struct {
	Cause  string
	DryRun bool
	// Remove names labels to take off.
	Remove []string
	// Create makes the node if it does not exist.
	Create bool
}

// Label gives a node some labels, and leaves its others as they are.
func (c *Client) Label(ctx context.Context, node types.NodeName, put labels.Set, options LabelOptions) (Result, error) {
	if err := types.CheckName(node); err != nil {
		return Result{}, fmt.Errorf("the node: %w", err)
	}
	if _, err := labels.ParseSet(edit.Labels(nil, put)); err != nil {
		return Result{}, fmt.Errorf("the labels: %w", err)
	}
	for _, name := range options.Remove {
		if _, both := put[name]; both {
			return Result{}, fmt.Errorf("the label %q is both given and removed; keep one", name)
		}
	}
	operator := admin.Operator{Command: "label", Cause: options.Cause, DryRun: options.DryRun}
	return c.change(operator, func(o admin.Operator) (*admin.Outcome, error) {
		return o.Label(ctx, admin.Nodes{Names: []types.NodeName{node}}, admin.Marks{Put: put, Remove: options.Remove}, options.Create)
	})
}

func (c *Client) change(o admin.Operator, run func(admin.Operator) (*admin.Outcome, error)) (Result, error) {
	if err := changelog.CheckCause(o.Cause); err != nil {
		return Result{}, err
	}
	o.Client = c.consul
	outcome, err := run(o)
	if err != nil {
		return Result{}, classified(err)
	}
	result := Result{Warnings: outcome.Warnings}
	for _, change := range outcome.Changes {
		if change.Result != admin.Unchanged {
			result.Changed = append(result.Changed, change.Object)
		}
	}
	for _, set := range outcome.Sets {
		if set.Guard.Holds {
			result.Warnings = append(result.Warnings, fmt.Sprintf("%s: the removal guard holds: %s", set.Name, set.Guard.Why))
		}
	}
	return result, nil
}

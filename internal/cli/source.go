package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/dsfarm/dsfarm/internal/admin"
	"github.com/dsfarm/dsfarm/internal/admin/specfile"
	"github.com/dsfarm/dsfarm/internal/fleet"
)

// applyFlags are the flags that apply and plan share.
type applyFlags struct {
	fileFlags
	source admin.Source
	images pinFlags
}

func (f *applyFlags) register(cmd *cobra.Command) {
	f.fileFlags.register(cmd)
	f.images.register(cmd)
	cmd.Flags().StringVar(&f.source.Name, "source", "", "the `name` of the repository or pipeline that the specs come from; its sets are stamped with it")
	cmd.Flags().BoolVar(&f.source.Prune, "prune", false, "delete the sets of --source that no file describes")
	cmd.Flags().Bool("force", false, "go on despite new contention and, with --source, despite an undo, a disable, a pause or another source")
}

// sets reads the files, and pins their images. That is done once, however many datacenters are to have them.
func (f *applyFlags) sets(cmd *cobra.Command, args []string) ([]*fleet.Set, error) {
	if f.source.Name == "" && cmd.Flags().Changed("source") {
		return nil, usagef("--source is empty; give a name, or leave the flag out")
	}
	if err := f.source.Check(); err != nil {
		return nil, usagef("--source: %w", err)
	}
	if err := f.images.check(); err != nil {
		return nil, err
	}
	found, err := f.read(cmd, args)
	if err != nil {
		return nil, err
	}
	f.source.Skipped = found.Skipped
	sets, err := found.Sets()
	if f.source.Prune && errors.Is(err, specfile.ErrEmptyFolder) {
		return nil, refusedf("%w, and --prune takes no empty folder. To remove a source's last sets, use 'dsfarm delete'", err)
	}
	if err != nil {
		return nil, err
	}
	return f.images.pinned(cmd, sets)
}

// apply is the operation that the flags ask for.
func (f *applyFlags) apply(sets []*fleet.Set) operation {
	return func(ctx context.Context, o admin.Operator, _ []string) (*admin.Outcome, error) {
		return o.Apply(ctx, sets, f.source)
	}
}

package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/dsfarm/dsfarm/internal/admin"
	"github.com/dsfarm/dsfarm/pkg/types"
)

func newUndoCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "undo SET",
		Short: "Go back to an earlier manifest",
		Long: `Put an earlier manifest back in a set's spec, and leave its other fields alone. The
default is the latest other revision that finished rolling out. Going back to such a
revision skips the canary, and is not held up by the pods that have failed.

Change your own copy of the spec too, or the next apply brings the manifest back.`,
		Example: `  dsfarm rollout undo ds/logs --dry-run    # see the diff
  dsfarm rollout undo ds/logs
  dsfarm rollout undo ds/logs --to 1f0c9a`,
		Args: wantArgs(1, 1, "a set"),
	}
	to := cmd.Flags().String("to", "", "a `revision` from 'dsfarm rollout history', or its first digits")
	return writesSet(cmd, func(ctx context.Context, o admin.Operator, ref types.SetRef, _ []string) (*admin.Outcome, error) {
		if *to == "" && cmd.Flags().Changed("to") {
			return nil, usagef("--to is empty; name a revision, or leave the flag out")
		}
		return o.Undo(ctx, ref, *to)
	})
}

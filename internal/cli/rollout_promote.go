package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/dsfarm/dsfarm/internal/admin"
	"github.com/dsfarm/dsfarm/pkg/types"
)

func newPromoteCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "promote SET",
		Short: "Let a canary, or a wave that bakes, go on to the other nodes",
		Long:  "Promote the canary of a set that has rollout.promote: manual, once it is available.\nWith --force, also end the present bake early. Later waves bake as usual.",
		Example: `  dsfarm rollout promote ds/logs
  dsfarm rollout promote ds/logs --force    # do not wait for the canary or the bake`,
		Args: wantArgs(1, 1, "a set"),
	}
	cmd.Flags().Bool("force", false, "promote a canary that is not available yet, or end a bake early")
	return writesSet(cmd, func(ctx context.Context, o admin.Operator, ref types.SetRef, _ []string) (*admin.Outcome, error) {
		return o.Promote(ctx, ref)
	})
}

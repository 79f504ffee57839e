package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/dsfarm/dsfarm/internal/admin"
	"github.com/dsfarm/dsfarm/pkg/types"
)

func newDeleteCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "delete SET...",
		Short: "Delete sets, and remove their pods",
		Long: `Delete sets. The removal of their pods is approved in the same transaction, so the
guard holds none of them.

With --keep-pods every pod keeps running with no owner, and any set with the same
pod id may adopt it. If that is interrupted, the set is left disabled: run the
command again to finish, or enable the set to go back.`,
		Example: `  dsfarm delete ds/logs --dry-run
  dsfarm delete ds/logs rc/app
  dsfarm delete ds/logs --keep-pods`,
	}
	keepPods := cmd.Flags().Bool("keep-pods", false, "leave the pods running, with no owner")
	return writesSets(cmd, func(o admin.Operator, ctx context.Context, refs []types.SetRef) (*admin.Outcome, error) {
		if *keepPods {
			return o.DeleteKeepingPods(ctx, refs)
		}
		return o.Delete(ctx, refs)
	})
}

package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/dsfarm/dsfarm/internal/admin"
)

func newRecoverCommand() *cobra.Command {
	return writes(&cobra.Command{
		Use:   "recover",
		Short: "Accept what Consul says after a restore or an import",
		Long: `After Consul has gone back to an earlier state, the nodes keep their pods as they
are, and the alert store_rewound is open. Applying the newer specs again ends that.

This command accepts the earlier state instead. Revisions go back within each set's
budget, and pods that no set wants stop.`,
		Example: `  dsfarm recover --dry-run    # see what would change
  dsfarm recover`,
		Args: cobra.NoArgs,
	}, func(ctx context.Context, o admin.Operator, _ []string) (*admin.Outcome, error) { return o.Recover(ctx) })
}

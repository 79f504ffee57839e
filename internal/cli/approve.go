package cli

import (
	"context"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/dsfarm/dsfarm/internal/admin"
	"github.com/dsfarm/dsfarm/pkg/types"
)

func newApproveCommand() *cobra.Command {
	return writesSet(&cobra.Command{
		Use:   "approve SET [COUNT]",
		Short: "Let the pods go that the removal guard holds",
		Long:  "Approve a set's held removals: all that are held now, or the first COUNT in name order.",
		Example: `  dsfarm approve ds/logs --dry-run    # see which pods would go
  dsfarm approve ds/logs
  dsfarm approve ds/logs 5`,
		Args: wantArgs(1, 2, "a set and, if you like, a number"),
	}, func(ctx context.Context, o admin.Operator, ref types.SetRef, args []string) (*admin.Outcome, error) {
		if len(args) == 0 {
			return o.Approve(ctx, ref, 0)
		}
		limit, err := strconv.Atoi(args[0])
		if err != nil || limit < 1 {
			return nil, usagef("%q is not a number of pods; write 1 or more, or leave it out for all that are held", args[0])
		}
		return o.Approve(ctx, ref, limit)
	})
}

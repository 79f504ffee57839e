package cli

import (
	"context"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/dsfarm/dsfarm/internal/admin"
	"github.com/dsfarm/dsfarm/pkg/types"
)

func newScaleCommand() *cobra.Command {
	return writesSet(&cobra.Command{
		Use:   "scale rc/NAME REPLICAS",
		Short: "Set a replication controller's number of replicas",
		Long:  "Set replicas_desired in a replication controller's spec. The removal guard does not\nhold the replicas that go.",
		Example: `  dsfarm scale rc/app 5
  dsfarm scale rc/app 2 --dry-run`,
		Args: wantArgs(2, 2, "a replication controller and a number"),
	}, func(ctx context.Context, o admin.Operator, ref types.SetRef, args []string) (*admin.Outcome, error) {
		if ref.Kind != types.ReplicationController {
			return nil, usagef("%s runs on every node that it selects, so it has no number to set; change its selector or the nodes' labels", ref)
		}
		replicas, err := strconv.ParseUint(args[0], 10, 31)
		if err != nil {
			return nil, usagef("%q is not a number of replicas; write the total, from 0", args[0])
		}
		return o.Scale(ctx, ref, int(replicas))
	})
}

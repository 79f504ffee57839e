package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/dsfarm/dsfarm/internal/admin"
	"github.com/dsfarm/dsfarm/pkg/types"
)

func newRestartCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "restart SET NODE",
		Short: "Restart one pod now",
		Long: `Stop and start a set's pod on one node, and wait until it passes its check. It runs
what it ran before, and does not count as having crashed. This does not wait for a
rollout's budget.`,
		Example: `  dsfarm restart ds/logs web7
  dsfarm restart rc/app web7 --timeout 10m`,
		Args: wantArgs(2, 2, "a set and a node, as in ds/logs web7"),
	}
	timeout := cmd.Flags().Duration("timeout", orderTimeout, "how long to wait for the pod to pass its check")
	writesSet(cmd, func(ctx context.Context, o admin.Operator, set types.SetRef, rest []string) (*admin.Outcome, error) {
		node, err := parseNode(rest[0])
		if err != nil {
			return nil, err
		}
		if *timeout <= 0 {
			return nil, errNoTimeout
		}
		return o.Restart(ctx, set, node, *timeout)
	})
	cmd.ValidArgsFunction = completeArgs(completeSets, completeNodes)
	return cmd
}

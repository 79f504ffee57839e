package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/dsfarm/dsfarm/internal/admin"
	"github.com/dsfarm/dsfarm/pkg/labels"
	"github.com/dsfarm/dsfarm/pkg/types"
)

func newRolloutRestartCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "restart SET",
		Short: "Restart a set's pods, a few at a time",
		Long: `Restart a set's pods as a rollout would: within max_unavailable, after the canary,
and not while the set is paused. A pod that does not come back stalls the rest.`,
		Example: `  dsfarm rollout restart ds/logs
  dsfarm rollout restart ds/logs -l az=a`,
		Args: wantArgs(1, 1, "a set"),
	}
	selector := cmd.Flags().StringP("selector", "l", "", "only the pods on the nodes that match this `selector`")
	return writesSet(cmd, func(ctx context.Context, o admin.Operator, ref types.SetRef, _ []string) (*admin.Outcome, error) {
		when, err := labels.ParseSelector(*selector)
		if err != nil {
			return nil, usagef("--selector: %w", err)
		}
		if when.String() == "" && cmd.Flags().Changed("selector") {
			return nil, usagef("--selector is empty; leave it out to restart every pod")
		}
		return o.RestartSet(ctx, ref, when)
	})
}

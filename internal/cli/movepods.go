package cli

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/dsfarm/dsfarm/internal/agent/cgroup"
)

const movePodsTimeout = time.Minute

func newMovePodsCommand() *cobra.Command {
	var from, to string
	cmd := &cobra.Command{
		Use:   "move-pods --from CGROUP --to CGROUP",
		Short: "Move this node's running pods to another cgroup",
		Long: `Move this node's running pods, with their limits, from one delegated cgroup v2
folder to another. The agent must be stopped. dsfarm-move-pods.service runs this.`,
		Example: "  dsfarm move-pods --from /sys/fs/cgroup/old --to /sys/fs/cgroup/new",
		Hidden:  true,
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if from == "" || to == "" {
				return usageError{errors.New("--from and --to are required")}
			}
			ctx, cancel := context.WithTimeout(cmd.Context(), movePodsTimeout)
			defer cancel()
			return cgroup.Move(ctx, from, to)
		},
	}
	cmd.Flags().StringVar(&from, "from", "", "the cgroup that holds the pods (required)")
	cmd.Flags().StringVar(&to, "to", "", "the agent's next --cgroup (required)")
	return cmd
}

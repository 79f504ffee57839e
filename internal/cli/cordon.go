package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/dsfarm/dsfarm/internal/admin"
)

func newCordonCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "cordon {NODE... | -l SELECTOR}",
		Short: "Keep new pods off nodes",
		Long: `Give nodes the taint cordoned. They keep their pods and get no new ones. A rollout
updates them last, and does not wait for them.`,
		Example: `  dsfarm cordon web7 --reason "bad disk"
  dsfarm cordon -l rack=07`,
	}
	why := addReasonFlag(cmd)
	return writesNodes(cmd, anyNumber, func(ctx context.Context, o admin.Operator, nodes admin.Nodes, _ []string) (*admin.Outcome, error) {
		return o.Cordon(ctx, nodes, *why)
	})
}

func newUncordonCommand() *cobra.Command {
	return writesNodes(&cobra.Command{
		Use:   "uncordon {NODE... | -l SELECTOR}",
		Short: "Undo cordon and drain",
		Long:  "Remove the taints cordoned and draining. Replicas that have moved do not move back.",
		Example: `  dsfarm uncordon web7
  dsfarm uncordon -l rack=07`,
	}, anyNumber, func(ctx context.Context, o admin.Operator, nodes admin.Nodes, _ []string) (*admin.Outcome, error) {
		return o.Uncordon(ctx, nodes)
	})
}

func newDrainCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "drain {NODE... | -l SELECTOR}",
		Short: "Cordon nodes, and move replicas off them",
		Long: `Give nodes the taints cordoned and draining. Each replica goes once another is
available in its place. Daemon pods stay.

The command does not wait for that; 'dsfarm wait rc/NAME' does.`,
		Example: `  dsfarm drain web7 --dry-run
  dsfarm drain web7 --reason "kernel upgrade"`,
	}
	why := addReasonFlag(cmd)
	return writesNodes(cmd, anyNumber, func(ctx context.Context, o admin.Operator, nodes admin.Nodes, _ []string) (*admin.Outcome, error) {
		return o.Drain(ctx, nodes, *why)
	})
}

func addReasonFlag(cmd *cobra.Command) *string {
	return cmd.Flags().String("reason", "", "why, for whoever comes across the node")
}

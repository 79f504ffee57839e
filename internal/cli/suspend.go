package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/dsfarm/dsfarm/internal/admin"
	"github.com/dsfarm/dsfarm/internal/store/orders"
	"github.com/dsfarm/dsfarm/pkg/types"
)

const (
	maxSuspension = 30 * 24 * time.Hour
	// orderTimeout is how long a command waits for an agent to stop or restart a pod.
	orderTimeout = 2 * time.Minute
)

func newSuspendCommand() *cobra.Command {
	var s admin.Suspension
	cmd := &cobra.Command{
		Use:   "suspend NODE [--set SET] --for DURATION",
		Short: "Stop a node's pods for a time, and keep their data",
		Long: `Stop the processes of a node's pods, or of one set's, and wait until they have ended.
The pods keep their data, get no update, and page nobody. They start again when
the time is up, even if Consul is away. Suspending again sets a new end.`,
		Example: `  dsfarm suspend web7 --for 2h --reason "disk swap"
  dsfarm suspend web7 --set ds/logs --for 30m`,
	}
	cmd.Flags().DurationVar(&s.For, "for", 0, "how long, from 1s to 720h")
	reason := addReasonFlag(cmd)
	cmd.Flags().DurationVar(&s.Timeout, "timeout", orderTimeout, "how long to wait for the processes to end")
	return writesSuspension(cmd, func(o admin.Operator, ctx context.Context, node types.NodeName, set types.SetRef) (*admin.Outcome, error) {
		switch {
		case s.For < time.Second || s.For > maxSuspension:
			return nil, usagef("--for must say how long, from 1s to 720h, as in --for 2h")
		case len(orders.Clean(*reason)) > orders.MaxNoteBytes:
			return nil, usagef("--reason is too long; shorten it to %d bytes", orders.MaxNoteBytes)
		case s.Timeout <= 0:
			return nil, errNoTimeout
		}
		s.Node, s.Set, s.Reason = node, set, *reason
		return o.Suspend(ctx, s)
	})
}

var errNoTimeout = usagef("--timeout must be above 0, as in --timeout 2m")

func newUnsuspendCommand() *cobra.Command {
	return writesSuspension(&cobra.Command{
		Use:   "unsuspend NODE [--set SET]",
		Short: "Start suspended pods again",
		Long:  "End every suspension on a node, or that of one set. The command does not wait\nfor the pods; 'dsfarm wait SET' does.",
		Example: `  dsfarm unsuspend web7
  dsfarm unsuspend web7 --set ds/logs`,
	}, admin.Operator.Unsuspend)
}

// writesSuspension is writes for a command that takes a node, and --set.
func writesSuspension(cmd *cobra.Command, run func(admin.Operator, context.Context, types.NodeName, types.SetRef) (*admin.Outcome, error)) *cobra.Command {
	only := cmd.Flags().String("set", "", "only this set's pod, as in ds/logs")
	cmd.Args, cmd.ValidArgsFunction = wantArgs(1, 1, "one node, such as web7"), completeArgs(completeNodes)
	return writes(cmd, func(ctx context.Context, o admin.Operator, args []string) (*admin.Outcome, error) {
		var set types.SetRef
		node, err := parseNode(args[0])
		if err == nil && cmd.Flags().Changed("set") {
			set, err = parseSet(*only)
		}
		if err != nil {
			return nil, err
		}
		return run(o, ctx, node, set)
	})
}

package cli

import (
	"context"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/dsfarm/dsfarm/internal/admin"
	"github.com/dsfarm/dsfarm/internal/store/alertbook"
)

func newSilenceCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "silence {SET | node/NAME | all} --for DURATION",
		Short: "Keep alerts from being sent for a time",
		Long: `Keep the alerts about a set, those about one node, or all alerts from being sent.
They are still stored and shown, and one that outlives the silence is sent then.

An alert that has been sent already stays open in the pager until its cause ends.`,
		Example: `  dsfarm silence ds/logs --for 2h --reason "moving the log store"
  dsfarm silence node/web7 --for 30m --reason "new disk"
  dsfarm silence all --for 15m`,
	}
	length := cmd.Flags().Duration("for", 0, "how long the silence lasts, up to 720h (required)")
	why := cmd.Flags().String("reason", "", "why, for whoever comes across the silence")
	return writesScope(cmd, func(o admin.Operator, ctx context.Context, scope alertbook.Scope) (*admin.Outcome, error) {
		reason := strings.Join(strings.Fields(*why), " ")
		switch {
		case *length <= 0 || *length > alertbook.MaxSilence:
			return nil, usagef("--for is required, and must be more than zero and at most 720h; give a time such as 2h")
		case utf8.RuneCountInString(reason) > alertbook.MaxSilenceReason:
			return nil, usagef("--reason is over %d characters; shorten it", alertbook.MaxSilenceReason)
		}
		return o.Silence(ctx, scope, *length, reason)
	})
}

func newUnsilenceCommand() *cobra.Command {
	return writesScope(&cobra.Command{
		Use:   "unsilence {SET | node/NAME | all}",
		Short: "End a silence early",
		Long:  "End one silence. The open alerts that no other silence covers are sent at once.",
		Example: `  dsfarm unsilence ds/logs
  dsfarm unsilence all`,
	}, admin.Operator.Unsilence)
}

// writesScope is writes for a command whose one argument is what a silence covers.
func writesScope(cmd *cobra.Command, run func(admin.Operator, context.Context, alertbook.Scope) (*admin.Outcome, error)) *cobra.Command {
	cmd.Args, cmd.ValidArgsFunction = wantArgs(1, 1, "a set, node/NAME or all"), completeArgs(completeObjects)
	return writes(cmd, func(ctx context.Context, o admin.Operator, args []string) (*admin.Outcome, error) {
		if args[0] == "all" {
			return run(o, ctx, alertbook.Scope{})
		}
		named, err := parseObject(args[0])
		if err != nil {
			return nil, err
		}
		return run(o, ctx, alertbook.Scope(named))
	})
}

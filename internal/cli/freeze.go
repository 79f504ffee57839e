package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dsfarm/dsfarm/internal/admin"
	"github.com/dsfarm/dsfarm/pkg/types"
)

const maxFreezeReasonBytes = 1024

func newFreezeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "freeze SET --reason TEXT",
		Short: "Keep a set's pods as they are, whatever is applied",
		Long: `No pod of the set is added, changed or removed until 'dsfarm unfreeze', and
'dsfarm apply' refuses to change its spec. The set still pages if its pods fail.`,
		Example: `  dsfarm freeze ds/logs --reason "looking into lost lines"`,
		Args:    wantArgs(1, 1, "a set"),
	}
	reason := cmd.Flags().String("reason", "", "why, for whoever finds the set frozen")
	return writesSet(cmd, func(ctx context.Context, o admin.Operator, ref types.SetRef, _ []string) (*admin.Outcome, error) {
		if strings.TrimSpace(*reason) == "" || len(*reason) > maxFreezeReasonBytes {
			return nil, usagef("--reason must say why, in at most %d bytes", maxFreezeReasonBytes)
		}
		return o.Freeze(ctx, ref, *reason)
	})
}

func newUnfreezeCommand() *cobra.Command {
	return writesSet(&cobra.Command{
		Use:   "unfreeze SET",
		Short: "Let a frozen set change its pods again",
		Long:  "End a freeze. The set catches up with all that changed meanwhile.",
		Example: `  dsfarm unfreeze ds/logs --dry-run
  dsfarm unfreeze ds/logs`,
		Args: wantArgs(1, 1, "a set"),
	}, func(ctx context.Context, o admin.Operator, ref types.SetRef, _ []string) (*admin.Outcome, error) {
		return o.Unfreeze(ctx, ref)
	})
}

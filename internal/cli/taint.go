package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dsfarm/dsfarm/internal/admin"
	"github.com/dsfarm/dsfarm/pkg/types"
)

func newTaintCommand() *cobra.Command {
	return writesNodes(&cobra.Command{
		Use:   "taint {NODE | -l SELECTOR} {NAME[=REASON] | NAME-}...",
		Short: "Keep new pods off nodes, unless their set tolerates it",
		Long: `Add taints with NAME or NAME=REASON, and remove them with NAME-. A tainted node keeps
its pods, and gets a new one only from a set that lists the taint in tolerations.`,
		Example: `  dsfarm taint web1 flaky_disk="SMART errors"
  dsfarm taint -l rack=07 maintenance
  dsfarm taint web1 flaky_disk-`,
	}, 1, func(ctx context.Context, o admin.Operator, nodes admin.Nodes, args []string) (*admin.Outcome, error) {
		if len(args) == 0 {
			return nil, usagef("taint needs NAME, NAME=REASON or NAME-")
		}
		marks, err := parseMarks(args, func(arg string) (map[string]string, error) {
			name, why, _ := strings.Cut(arg, "=")
			if err := types.CheckName(name); err != nil {
				return nil, fmt.Errorf("a taint: %w", err)
			}
			return map[string]string{name: why}, nil
		})
		if err != nil {
			return nil, err
		}
		return o.Taint(ctx, nodes, marks)
	})
}

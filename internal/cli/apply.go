package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/dsfarm/dsfarm/internal/admin"
)

func newApplyCommand() *cobra.Command {
	var flags fileFlags
	cmd := &cobra.Command{
		Use:   "apply -f FILE",
		Short: "Store specs in Consul",
		Long: `Store specs in Consul, byte for byte, and say what the farms will do. If any spec is
invalid, or would cause new contention, none is stored.

A file replaces the whole spec, and so undoes an earlier scale, disable or pause.

` + aboutSpecFiles,
		Example: `  dsfarm apply -f logs.yaml && dsfarm wait ds/logs
  dsfarm apply -f specs/
  render-spec | dsfarm apply -f - --id logs`,
	}
	flags.register(cmd)
	addForceContentionFlag(cmd)
	return writes(cmd, func(ctx context.Context, o admin.Operator, args []string) (*admin.Outcome, error) {
		sets, err := flags.sets(cmd, args)
		if err != nil {
			return nil, err
		}
		return o.Apply(ctx, sets)
	})
}

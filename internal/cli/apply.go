package cli

import "github.com/spf13/cobra"

func newApplyCommand() *cobra.Command {
	var flags applyFlags
	cmd := &cobra.Command{
		Use:   "apply -f FILE",
		Short: "Store specs in Consul",
		Long: `Store specs in Consul, byte for byte, and say what the farms will do. If any spec is
invalid, or would cause new contention, none is stored.

A file replaces the whole spec, and so undoes an earlier scale, disable or pause.

A pipeline passes --source. It is then refused if it would ship a revision that
'rollout undo' took back, or undo a disable or a pause. With --prune, the sets of that
source which no file describes are deleted, subject to the removal guard.

` + aboutSpecFiles,
		Example: `  dsfarm apply -f logs.yaml && dsfarm wait ds/logs
  dsfarm apply -R -f specs/ --source infra --prune --cause "$COMMIT"
  render-spec | dsfarm apply -f - --id logs`,
	}
	flags.register(cmd)
	return writes(cmd, flags.apply(cmd))
}

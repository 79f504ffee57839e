package cli

import "github.com/spf13/cobra"

func newRolloutCommand() *cobra.Command {
	return parentOf(&cobra.Command{
		Use:   "rollout",
		Short: "Follow, pause or undo a set's rollout",
		Example: `  dsfarm rollout status ds/logs
  dsfarm rollout history ds/logs
  dsfarm rollout undo ds/logs`,
	}, append([]*cobra.Command{newRolloutStatusCommand(), newRolloutHistoryCommand()}, rolloutWritingCommands()...)...)
}

package cli

import (
	"github.com/spf13/cobra"

	"github.com/dsfarm/dsfarm/internal/admin"
)

func newPauseCommand() *cobra.Command {
	return writesSets(&cobra.Command{
		Use:   "pause SET...",
		Short: "Update no more pods",
		Long: `Set rollout.paused: true. Pods keep the revision that they have, and new ones get the
last good revision. Pods still come and go with their nodes.`,
		Example: "  dsfarm rollout pause ds/logs",
	}, admin.Operator.Pause)
}

func newResumeCommand() *cobra.Command {
	return writesSets(&cobra.Command{
		Use:   "resume SET...",
		Short: "Go on with a paused rollout",
		Long:  "Set rollout.paused: false. A canary that awaits promotion needs 'dsfarm rollout promote'.",
		Example: `  dsfarm rollout resume ds/logs --dry-run
  dsfarm rollout resume ds/logs`,
	}, admin.Operator.Resume)
}

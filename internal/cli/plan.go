package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/dsfarm/dsfarm/internal/admin"
)

func newPlanCommand() *cobra.Command {
	var flags fileFlags
	cmd := &cobra.Command{
		Use:   "plan -f FILE",
		Short: "Show what applying specs would do",
		Long: `Run the farm's own planner on the fleet as it would be with these specs, and write
nothing. It shows the nodes that would gain, lose or update a pod, those held back,
the manifest's diff, any contention, and whether the removal guard would hold.

NOW counts what happens at once. EVENTUALLY counts all that happens if every new pod
becomes available and nobody steps in.

` + aboutSpecFiles,
		Example: `  dsfarm plan -f logs.yaml
  dsfarm plan -f specs/ -o json | jq '.sets[].eventually.lose'`,
		RunE: func(cmd *cobra.Command, args []string) error {
			sets, err := flags.sets(cmd, args)
			if err != nil {
				return err
			}
			return runOperation(cmd, admin.Operator{DryRun: true}, func(ctx context.Context, o admin.Operator, _ []string) (*admin.Outcome, error) {
				outcome, err := o.Apply(ctx, sets)
				if _, refused := errors.AsType[admin.Refusal](err); refused && outcome != nil {
					outcome.Notes = append(outcome.Notes, "apply refuses new contention without --force")
					return outcome, nil
				}
				return outcome, err
			}, args)
		},
	}
	flags.register(cmd)
	addOutputFlag(cmd)
	return cmd
}

package cli

import (
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dsfarm/dsfarm/internal/admin"
	"github.com/dsfarm/dsfarm/internal/base/heap"
)

func newPlanCommand() *cobra.Command {
	var (
		flags    applyFlags
		exitCode bool
	)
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
  dsfarm plan -R -f specs/ --source infra --prune --exit-code
  dsfarm plan -f specs/ -o json | jq '.sets[].eventually.lose'`,
		RunE: func(cmd *cobra.Command, args []string) error {
			sets, err := flags.sets(cmd, args)
			if err != nil {
				return err
			}
			go heap.Tune(cmd.Context())
			force, _ := cmd.Flags().GetBool("force") // applyFlags has it
			return atEachSite(cmd, func(s site) error {
				var verdict error
				err := runOperation(s, admin.Operator{DryRun: true, Force: force}, func(ctx context.Context, o admin.Operator, args []string) (*admin.Outcome, error) {
					outcome, err := flags.apply(sets)(ctx, o, args)
					if _, refused := errors.AsType[admin.Refusal](err); refused && outcome != nil {
						outcome.Notes = append(outcome.Notes, "apply refuses this, because "+strings.TrimPrefix(err.Error(), admin.NothingWritten))
						verdict, err = refusedf("apply would be refused"), nil
					} else if err == nil && outcome.Changed() {
						verdict = codedError{errors.New("apply would change something"), exitChanges}
					}
					return outcome, err
				}, args)
				if err == nil && exitCode {
					return verdict
				}
				return err
			})
		},
	}
	cmd.Flags().BoolVar(&exitCode, "exit-code", false, "exit with 6 if apply would change something, and with 5 if it would be refused")
	flags.register(cmd)
	addOutputFlag(cmd)
	addDatacentersFlags(cmd, answerSoon)
	return cmd
}

package cli

import (
	"context"
	"fmt"
	"sync"

	"github.com/spf13/cobra"

	"github.com/dsfarm/dsfarm/internal/admin"
	"github.com/dsfarm/dsfarm/internal/admin/datacenters"
	"github.com/dsfarm/dsfarm/pkg/types"
)

func newUndoCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "undo SET",
		Short: "Go back to an earlier manifest",
		Long: `Put an earlier manifest back in a set's spec, and leave its other fields alone. The
default is the latest other revision that finished rolling out. Going back to such a
revision skips the canary, and is not held up by the pods that have failed.

Change your own copy of the spec too, or the next apply brings the manifest back.

With --datacenters they all go to one revision: that of --to, or else the one that the
first of them would go back to.`,
		Example: `  dsfarm rollout undo ds/logs --dry-run    # see the diff
  dsfarm rollout undo ds/logs
  dsfarm rollout undo ds/logs --to 1f0c9a`,
		Args: wantArgs(1, 1, "a set"),
	}
	to := cmd.Flags().String("to", "", "a `revision` from 'dsfarm rollout history', or its first digits")
	addDatacentersFlags(cmd, answerSoon)
	writesSet(cmd, func(ctx context.Context, o admin.Operator, ref types.SetRef, _ []string) (*admin.Outcome, error) {
		if *to == "" && cmd.Flags().Changed("to") {
			return nil, usagef("--to is empty; name a revision, or leave the flag out")
		}
		return o.Undo(ctx, ref, *to)
	})
	undo := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if cmd.Flags().Changed(datacentersFlag) && !cmd.Flags().Changed("to") {
			if err := chooseRevision(cmd, args[0]); err != nil {
				return err
			}
		}
		return undo(cmd, args)
	}
	return cmd
}

// chooseRevision sets --to by the first datacenter. Left to choose for itself, one that a
// release never reached would go back to the revision before the good one.
func chooseRevision(cmd *cobra.Command, set string) error {
	ref, err := parseSet(set)
	if err != nil {
		return err
	}
	f, err := newFederation(cmd)
	if err != nil {
		return err
	}
	steps, answers := make([]datacenters.Step, len(f.names)), make([]*answer, len(f.names))
	var asking sync.WaitGroup
	for i, name := range f.names {
		asking.Go(func() {
			answers[i] = f.visit(name, func(s site) (err error) {
				steps[i].From, steps[i].To, err = admin.Operator{Client: s.client}.UndoStep(s.ctx, ref)
				return withExitCode(s, err)
			})
			steps[i].Datacenter = name
		})
	}
	asking.Wait()
	if err := cmd.Context().Err(); err != nil {
		return err
	}
	for i, a := range answers {
		// With all, nobody has said that the first is where releases start.
		if a.err != nil && (i == 0 || f.all && a.ExitCode == exitFailed) {
			return codedError{fmt.Errorf(admin.NothingWritten+"no revision could be chosen; name one with --to. %s: %s", a.Datacenter, a.Error), a.ExitCode}
		}
	}
	to, err := datacenters.CommonRevision(steps)
	if err != nil {
		return refusedf(admin.NothingWritten+"%w. Name a revision with --to, or put first the datacenter where the release began", err)
	}
	return cmd.Flags().Set("to", string(to))
}

package cli

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dsfarm/dsfarm/internal/admin"
	"github.com/dsfarm/dsfarm/internal/store/changelog"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// writingCommands returns the commands that change Consul, in the order of the help page.
func writingCommands() []*cobra.Command {
	return []*cobra.Command{
		newConvertCommand(), newValidateCommand(), newPlanCommand(), newApplyCommand(), newDeleteCommand(),
		newScaleCommand(), newEnableCommand(), newDisableCommand(), newFreezeCommand(), newUnfreezeCommand(), newApproveCommand(), newRecoverCommand(),
		newLabelCommand(), newTaintCommand(), newCordonCommand(), newUncordonCommand(), newDrainCommand(),
		newSilenceCommand(), newUnsilenceCommand(),
		newRestartCommand(), newSuspendCommand(), newUnsuspendCommand(),
	}
}

// rolloutWritingCommands is the same, for the subcommands of rollout.
func rolloutWritingCommands() []*cobra.Command {
	return []*cobra.Command{newPauseCommand(), newResumeCommand(), newPromoteCommand(), newUndoCommand(), newRolloutRestartCommand()}
}

// operation reads a command's arguments and makes its change.
type operation func(ctx context.Context, o admin.Operator, args []string) (*admin.Outcome, error)

// writes gives a command --dry-run, --cause and -o, and has it run an operation.
func writes(cmd *cobra.Command, run operation) *cobra.Command {
	return operates(cmd, func(o admin.Operator, args []string) error {
		return atEachSite(cmd, func(s site) error { return runOperation(s, o, run, args) })
	})
}

// operates is writes for a command that chooses where to act. The operator has no client yet.
func operates(cmd *cobra.Command, run func(o admin.Operator, args []string) error) *cobra.Command {
	dryRun := cmd.Flags().Bool("dry-run", false, "say what would happen, and write nothing")
	cause := cmd.Flags().String("cause", "", "why, for 'rollout history' and the events")
	addOutputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		force, _ := cmd.Flags().GetBool("force") // false for a command without the flag
		if err := changelog.CheckCause(*cause); err != nil {
			return usagef("--cause: %w", err)
		}
		command := strings.TrimPrefix(cmd.CommandPath(), cmd.Root().Name()+" ")
		return run(admin.Operator{DryRun: *dryRun, Force: force, Command: command, Cause: *cause}, args)
	}
	return cmd
}

func runOperation(s site, o admin.Operator, run operation, args []string) error {
	o.Client = s.client
	outcome, err := run(s.ctx, o, args)
	if outcome != nil {
		s.warn(outcome.Warnings)
		if err := printOutcome(s, outcome, o.DryRun); err != nil {
			return err
		}
	}
	if _, ok := errors.AsType[admin.Unfinished](err); ok && s.interrupted() {
		// An interrupt is otherwise silent, and this one leaves work to do.
		s.notes.Printf("dsfarm: %s\n", err)
		return s.cmd.Context().Err()
	}
	return withExitCode(s, err)
}

// withExitCode gives an operation's error the code that docs/cli.md promises.
func withExitCode(s site, err error) error {
	// The codes below would say that nothing was written.
	if _, ok := errors.AsType[admin.Unfinished](err); ok {
		return err
	}
	if _, ok := errors.AsType[admin.TimedOut](err); ok {
		return timedOutf("%w", err)
	}
	if missing, ok := errors.AsType[admin.NoSuchSet](err); ok {
		return noSuchSet(s.ctx, s.client, missing.Ref)
	}
	if missing, ok := errors.AsType[admin.NoSuchNode](err); ok {
		return noSuchNode(s.ctx, s.client, missing.Name)
	}
	if _, ok := errors.AsType[admin.NotFound](err); ok {
		return notFoundf("%w", err)
	}
	if _, ok := errors.AsType[admin.Refusal](err); ok {
		return refusedf("%w", err)
	}
	return err
}

func warn(cmd *cobra.Command, warnings []string) { site{notes: notes(cmd)}.warn(warnings) }

func addForceContentionFlag(cmd *cobra.Command) {
	cmd.Flags().Bool("force", false, "write even if two sets would come to want one pod on a node")
}

// writesSets is writes for a command whose arguments are sets.
func writesSets(cmd *cobra.Command, run func(admin.Operator, context.Context, []types.SetRef) (*admin.Outcome, error)) *cobra.Command {
	cmd.Args, cmd.ValidArgsFunction = wantArgs(1, anyNumber, "a set, as in ds/logs"), completeEvery(completeSets)
	return writes(cmd, func(ctx context.Context, o admin.Operator, args []string) (*admin.Outcome, error) {
		refs, err := parseDistinct(args, parseSet)
		if err != nil {
			return nil, err
		}
		return run(o, ctx, refs)
	})
}

// writesSet is writes for a command whose first argument is a set. run gets the others.
func writesSet(cmd *cobra.Command, run func(context.Context, admin.Operator, types.SetRef, []string) (*admin.Outcome, error)) *cobra.Command {
	cmd.ValidArgsFunction = completeArgs(completeSets)
	return writes(cmd, func(ctx context.Context, o admin.Operator, args []string) (*admin.Outcome, error) {
		ref, err := parseSet(args[0])
		if err != nil {
			return nil, err
		}
		return run(ctx, o, ref, args[1:])
	})
}

func parseDistinct[T comparable](args []string, parse func(string) (T, error)) (all []T, err error) {
	if len(args) > 1 && isKindWord(args[0]) {
		return nil, usagef("write %s/%s as one word", args[0], args[1])
	}
	for _, arg := range args {
		one, err := parse(arg)
		if err != nil {
			return nil, err
		}
		if !slices.Contains(all, one) {
			all = append(all, one)
		}
	}
	return all, nil
}

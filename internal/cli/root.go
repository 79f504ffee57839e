// Package cli is the dsfarm command line. Each command parses its flags, calls
// the package that does the work, and prints to the writer that it was given.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/dsfarm/dsfarm/internal/cli/output"
)

// Main runs the command that the process was started with, and returns its
// exit code.
func Main() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	root := newRoot()
	parsed := false
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		err := errors.Join(cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups())
		parsed = err == nil
		return err
	}
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return exitOK
	}
	if ctx.Err() != nil && (errors.Is(err, context.Canceled) || errors.Is(err, context.Cause(ctx))) {
		return exitInterrupted
	}
	notes(cmd).Printf("dsfarm: %s\n", output.Lines(err.Error()))
	code := exitCode(err)
	if code == exitUsage || !parsed {
		fmt.Fprintf(root.ErrOrStderr(), "Run '%s --help' for usage.\n", cmd.CommandPath())
		return exitUsage
	}
	return code
}

func newRoot() *cobra.Command {
	cobra.EnableCommandSorting = false
	root := &cobra.Command{
		Use:   "dsfarm",
		Short: "Daemon sets for fleets that run Consul",
		Example: `  dsfarm dev                     # try it on this machine
  dsfarm apply -f logs.yaml      # run a daemon on the nodes that it selects
  dsfarm get ds                  # see how every set is doing
  dsfarm explain ds/logs web7    # learn why a node lacks its pod`,
		Version:       version,
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.SetVersionTemplate("dsfarm {{.Version}}\n")
	root.Flags().Bool("version", false, "print the version")
	addConsulFlags(root)
	addGroup(root, "Look:", newGetCommand(), newDescribeCommand(), newExplainCommand(), newRenderCommand(), newWaitCommand(), newLogsCommand(), newDoctorCommand())
	addGroup(root, "Change:", append(writingCommands(), newRolloutCommand())...)
	addGroup(root, "Run:", newFarmCommand(), newAgentCommand(), newDevCommand(), newAlertCommand())
	root.AddCommand(newVersionCommand(), newMovePodsCommand(), newConsulTopic())
	addBuiltIns(root)
	return root
}

func addGroup(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title})
	for _, cmd := range commands {
		cmd.GroupID = title
		root.AddCommand(cmd)
	}
}

// parentOf gives cmd subcommands, and makes a missing or unknown one a usage
// error, where cobra would print help and succeed.
func parentOf(cmd *cobra.Command, children ...*cobra.Command) *cobra.Command {
	cmd.AddCommand(children...)
	cmd.Args = cobra.ArbitraryArgs
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		var names []string
		for _, child := range cmd.Commands() {
			names = append(names, child.Name())
		}
		if len(args) == 0 {
			return usagef("%s needs one of: %s", cmd.Name(), strings.Join(names, ", "))
		}
		return usagef("%s has no %q; use one of: %s", cmd.Name(), args[0], strings.Join(names, ", "))
	}
	return cmd
}

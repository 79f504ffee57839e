// Package cli is the dsfarm command line. Each command parses its flags, calls
// the package that does the work, and prints to the writer that it was given.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
)

// Exit codes.
const (
	exitOK     = 0
	exitFailed = 1
	exitUsage  = 2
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
	fmt.Fprintf(root.ErrOrStderr(), "dsfarm: %v\n", err)
	if _, misused := errors.AsType[usageError](err); misused || !parsed {
		fmt.Fprintf(root.ErrOrStderr(), "Run '%s --help' for usage.\n", cmd.CommandPath())
		return exitUsage
	}
	return exitFailed
}

// usageError is a command line that parses but makes no sense.
type usageError struct{ error }

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:   "dsfarm",
		Short: "Daemon sets for fleets that run Consul",
		Example: `  dsfarm dev                                   # try it on this machine
  dsfarm farm --config farm.yaml               # serve the sets in your Consul
  consul kv put daemon_sets/logs @logs.yaml    # run a daemon on the nodes that it selects`,
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.AddCommand(newFarmCommand(), newAgentCommand(), newDevCommand(), newVersionCommand())
	return root
}

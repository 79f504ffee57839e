package cli

import "github.com/spf13/cobra"

// writingCommands returns the commands that change Consul, in the order of the help page.
func writingCommands() []*cobra.Command { return nil }

// rolloutWritingCommands is the same, for the subcommands of rollout.
func rolloutWritingCommands() []*cobra.Command { return nil }

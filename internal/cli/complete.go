package cli

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/dsfarm/dsfarm/internal/consul"
	"github.com/dsfarm/dsfarm/internal/store/keys"
)

// completionTimeout keeps a shell usable while Consul is away.
const completionTimeout = 2 * time.Second

// completer returns what one argument could be. typed is its start.
type completer func(ctx context.Context, client *consul.Client, typed string) []string

// completeArgs makes a ValidArgsFunction with one completer for each argument.
func completeArgs(each ...completer) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		if len(args) >= len(each) {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return completeEvery(each[len(args)])(cmd, nil, typed)
	}
}

// completeEvery makes a ValidArgsFunction for a list of one kind of argument.
func completeEvery(complete completer) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		client, err := connect(cmd)
		if err != nil {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
		defer cancel()
		names := slices.DeleteFunc(complete(ctx, client, typed), func(name string) bool {
			return !strings.HasPrefix(name, typed) || slices.Contains(args, name)
		})
		if slices.Equal(names, []string{"node/"}) {
			return names, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveNoSpace
		}
		return names, cobra.ShellCompDirectiveNoFileComp
	}
}

// completeFlag offers fixed values for a flag.
func completeFlag(cmd *cobra.Command, flag string, values ...string) {
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp)))
}

func completeSets(ctx context.Context, client *consul.Client, _ string) []string {
	return setNames(ctx, client)
}

// completeNodes offers bare names, unless node/ has been typed.
func completeNodes(ctx context.Context, client *consul.Client, typed string) []string {
	start, long := strings.CutPrefix(typed, "node/")
	names := namesUnder(ctx, client, keys.NodeLabels, start)
	if long {
		for i, name := range names {
			names[i] = "node/" + name
		}
	}
	return names
}

// completeObjects offers sets, and nodes once node/ has been typed.
func completeObjects(ctx context.Context, client *consul.Client, typed string) []string {
	if strings.HasPrefix(typed, "node/") {
		return completeNodes(ctx, client, typed)
	}
	return append(setNames(ctx, client), "node/")
}

// addBuiltIns adds cobra's help and completion commands, with examples.
func addBuiltIns(root *cobra.Command) {
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	for _, cmd := range root.Commands() {
		switch cmd.Name() {
		case "help":
			cmd.Short, cmd.Example = "Show a command's help", "  dsfarm help rollout status\n  dsfarm help consul"
			cmd.Args = func(_ *cobra.Command, args []string) error {
				_, _, err := root.Find(args)
				return err
			}
		case "completion":
			cmd.Short, cmd.Long = "Print a shell's completion script, which asks Consul for names", ""
			cmd.Example = "  source <(dsfarm completion bash)\n  dsfarm completion fish | source"
			for _, shell := range parentOf(cmd).Commands() {
				shell.Example = "  dsfarm completion " + shell.Name()
			}
		}
	}
}

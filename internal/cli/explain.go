package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/dsfarm/dsfarm/internal/admin/explain"
	"github.com/dsfarm/dsfarm/internal/cli/output"
	"github.com/dsfarm/dsfarm/internal/consul"
	"github.com/dsfarm/dsfarm/pkg/types"
)

func newExplainCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "explain SET NODE",
		Short: "Say why a node has a set's pod or lacks it, and what to do",
		Example: `  dsfarm explain ds/logs web7
  dsfarm explain rc/app node/web7 -o json`,
	}
	return asksOfNode(cmd, explain.Node, printAnswer)
}

// asksOfNode has a command answer a question about a set and a node.
func asksOfNode[T any](cmd *cobra.Command, ask func(context.Context, *consul.Client, types.SetRef, types.NodeName) (T, error), show func(*output.Printer, T) error) *cobra.Command {
	cmd.Args, cmd.ValidArgsFunction = wantArgs(2, 2, "a set and a node, such as ds/logs web7"), completeArgs(completeSets, completeNodes)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ref, err := parseSet(args[0])
		if err != nil {
			return err
		}
		node, err := parseNode(args[1])
		if err != nil {
			return err
		}
		client, err := connect(cmd)
		if err != nil {
			return err
		}
		switch answer, err := ask(cmd.Context(), client, ref, node); {
		case errors.Is(err, explain.ErrNoSet):
			return noSuchSet(cmd.Context(), client, ref)
		case errors.Is(err, explain.ErrNoNode):
			return noSuchNode(cmd.Context(), client, node)
		case err != nil:
			return err
		default:
			return show(printer(cmd), answer)
		}
	}
	addOutputFlag(cmd)
	return cmd
}

func printAnswer(out *output.Printer, answer explain.Answer) error {
	if out.Structured() {
		return out.Data(answer)
	}
	out.Printf("%s on %s: %s\n  %s\n", answer.Set, answer.Node, tinted(answer.Reason), answer.Detail)
	if answer.Override > 0 {
		out.Printf("  Override %d matches the node.\n", answer.Override)
	}
	if !answer.Served {
		out.Printf("\n%s This is what one would decide. See: dsfarm doctor\n", output.Bad("No farm serves the set."))
	}
	for _, fix := range answer.Fixes {
		out.Printf("\nTo %s:\n  %s\n", fix.Purpose, output.Bold(fix.Command))
	}
	return nil
}

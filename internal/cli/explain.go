package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/dsfarm/dsfarm/internal/admin/explain"
	"github.com/dsfarm/dsfarm/internal/cli/output"
)

func newExplainCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "explain SET NODE",
		Short: "Say why a node has a set's pod or lacks it, and what to do",
		Example: `  dsfarm explain ds/logs web7
  dsfarm explain rc/app node/web7 -o json`,
		Args:              wantArgs(2, 2, "a set and a node, such as ds/logs web7"),
		ValidArgsFunction: completeArgs(completeSets, completeNodes),
		RunE: func(cmd *cobra.Command, args []string) error {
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
			answer, err := explain.Node(cmd.Context(), client, ref, node)
			switch {
			case errors.Is(err, explain.ErrNoSet):
				return noSuchSet(cmd.Context(), client, ref)
			case errors.Is(err, explain.ErrNoNode):
				return noSuchNode(cmd.Context(), client, node)
			case err != nil:
				return err
			}
			return printAnswer(printer(cmd), answer)
		},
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

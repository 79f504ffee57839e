package cli

import (
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dsfarm/dsfarm/internal/admin/explain"
	"github.com/dsfarm/dsfarm/internal/admin/render"
	"github.com/dsfarm/dsfarm/internal/cli/output"
)

func newRenderCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "render SET NODE",
		Short: "Show what a set's spec would run on one node",
		Long: `Show what a set's spec would run on one node: its override merged in, and its
look-ups filled. No secret is read. What only the node knows, a secret or a path
under its root, is shown by name in angle brackets.`,
		Example: `  dsfarm render ds/proxy edge1
  dsfarm render ds/proxy edge1 -o json`,
		Args:              wantArgs(2, 2, "a set and a node, such as ds/proxy edge1"),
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
			pod, err := render.Node(cmd.Context(), client, ref, node)
			switch {
			case errors.Is(err, explain.ErrNoSet):
				return noSuchSet(cmd.Context(), client, ref)
			case errors.Is(err, explain.ErrNoNode):
				return noSuchNode(cmd.Context(), client, node)
			case err != nil:
				return err
			}
			return printRendered(printer(cmd), pod)
		},
	}
	addOutputFlag(cmd)
	return cmd
}

func printRendered(out *output.Printer, pod render.Pod) error {
	if out.Structured() {
		return out.Data(pod)
	}
	out.Printf("# %s on %s, at revision %s\n", pod.Set, pod.Node, pod.Revision)
	if pod.Override > 0 {
		out.Printf("# Override %d matches the node.\n", pod.Override)
	}
	if !pod.Selected {
		out.Printf("# The set does not select the node.\n")
	}
	for line := range strings.Lines(pod.Manifest) {
		out.Printf("%s\n", strings.TrimSuffix(line, "\n"))
	}
	return nil
}

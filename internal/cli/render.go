package cli

import (
	"strings"

	"github.com/spf13/cobra"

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
	}
	return asksOfNode(cmd, render.Node, printRendered)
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
		out.Verbatim().Printf("%s\n", strings.TrimSuffix(line, "\n"))
	}
	return nil
}

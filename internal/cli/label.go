package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dsfarm/dsfarm/internal/admin"
	"github.com/dsfarm/dsfarm/internal/spec/document"
	"github.com/dsfarm/dsfarm/pkg/labels"
)

func newLabelCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "label {NODE | -l SELECTOR} {KEY=VALUE | KEY-}...",
		Short: "Change nodes' labels",
		Long: `Set labels with KEY=VALUE and remove them with KEY-, and say which pods come and go.

Labels that are JSON stay JSON that P2 can read. Any other form keeps its comments.

A label that the node publishes cannot be removed. One that you set with the same key
wins over it, until you remove yours.`,
		Example: `  dsfarm label web1 role=db canary-
  dsfarm label -l role=web,az=a tier=edge --dry-run
  dsfarm label web9 role=web --create`,
	}
	create := cmd.Flags().Bool("create", false, "make the node if it does not exist")
	writesNodes(cmd, 1, func(ctx context.Context, o admin.Operator, nodes admin.Nodes, args []string) (*admin.Outcome, error) {
		if len(args) == 0 && !*create {
			return nil, usagef("label needs KEY=VALUE or KEY-")
		}
		marks, err := parseMarks(args, parseLabelArg)
		if err != nil {
			return nil, err
		}
		return o.Label(ctx, nodes, marks, *create)
	})
	cmd.MarkFlagsMutuallyExclusive("create", "selector")
	return cmd
}

func parseLabelArg(arg string) (map[string]string, error) {
	if !strings.Contains(arg, "=") {
		return nil, fmt.Errorf("%q is no change to a label; write KEY=VALUE to set one or KEY- to remove it, and use -l for several nodes", arg)
	}
	set, err := labels.ParseSet([]byte(arg))
	if placed, ok := errors.AsType[*document.Error](err); ok {
		err = placed.Err // an argument has no line number
	}
	return set, err
}

package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dsfarm/dsfarm/internal/admin"
	"github.com/dsfarm/dsfarm/internal/consul"
	"github.com/dsfarm/dsfarm/pkg/labels"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// readsSet has a command take one set as its argument, and run with a client.
func readsSet(cmd *cobra.Command, run func(*consul.Client, types.SetRef) error) {
	cmd.Args, cmd.ValidArgsFunction = wantArgs(1, 1, "one set, such as ds/logs"), completeArgs(completeSets)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ref, err := parseSet(args[0])
		if err != nil {
			return err
		}
		client, err := connect(cmd)
		if err != nil {
			return err
		}
		return run(client, ref)
	}
}

// nodeOperation is an operation on nodes. It gets the arguments that follow them.
type nodeOperation func(ctx context.Context, o admin.Operator, nodes admin.Nodes, rest []string) (*admin.Outcome, error)

// writesNodes is writes for a command that takes -l, or else up to most nodes
// as its first arguments.
func writesNodes(cmd *cobra.Command, most int, run nodeOperation) *cobra.Command {
	selector := cmd.Flags().StringP("selector", "l", "", "change every node that matches, as in role=web,az!=a")
	cmd.ValidArgsFunction = completeArgs(completeNodes)
	if most == anyNumber {
		cmd.ValidArgsFunction = completeEvery(completeNodes)
	}
	return writes(cmd, func(ctx context.Context, o admin.Operator, args []string) (outcome *admin.Outcome, err error) {
		var nodes admin.Nodes
		switch {
		case !cmd.Flags().Changed("selector"):
			if len(args) == 0 || strings.Contains(args[0], "=") {
				return nil, usagef("%s needs a node, or -l and a selector", cmd.Name())
			}
			n := len(args)
			if most != anyNumber && !isKindWord(args[0]) {
				n = most
			}
			nodes.Names, err = parseDistinct(args[:n], parseNode)
			args = args[n:]
		case strings.TrimSpace(*selector) == "":
			// It is most likely a shell variable that is not set.
			err = usagef("-l is empty, which would match every node; if that is meant, select by a label that none has, as in -l '!none'")
		case len(args) > 0 && (most == anyNumber || strings.HasPrefix(args[0], "node/") && !strings.Contains(args[0], "=")):
			err = usagef("name nodes or give -l, but not both")
		default:
			nodes.Selector, err = labels.ParseSelector(*selector)
			if err != nil {
				err = usagef("-l: %w", err)
			}
		}
		if err != nil {
			return nil, err
		}
		return run(ctx, o, nodes, args)
	})
}

// parseMarks reads NAME- as a removal, and has put read the other arguments.
func parseMarks(args []string, put func(arg string) (map[string]string, error)) (admin.Marks, error) {
	marks, seen := admin.Marks{Put: map[string]string{}}, map[string]bool{}
	for _, arg := range args {
		var names []string
		if name, removal := strings.CutSuffix(arg, "-"); removal && name != "" && !strings.Contains(arg, "=") {
			marks.Remove, names = append(marks.Remove, name), []string{name}
		} else {
			pairs, err := put(arg)
			if err != nil {
				return marks, usageError{err}
			}
			for name, value := range pairs {
				marks.Put[name], names = value, append(names, name)
			}
		}
		for _, name := range names {
			if seen[name] {
				return marks, usagef("%q is given twice; keep one", name)
			}
			seen[name] = true
		}
	}
	return marks, nil
}

package cli

import (
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/dsfarm/dsfarm/internal/admin"
	"github.com/dsfarm/dsfarm/pkg/labels"
)

func newDeleteCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "delete SET... | node/NAME... | nodes --down-for TIME",
		Short: "Delete sets and their pods, or nodes that are down",
		Long: `Delete sets. The removal of their pods is approved in the same transaction, so the
guard holds none of them.

With --keep-pods every pod keeps running with no owner, and any set with the same
pod id may adopt it. If that is interrupted, the set is left disabled: run the
command again to finish, or enable the set to go back.

Deleting a node removes every key that it has. A node that is alive is refused.`,
		Example: `  dsfarm delete ds/logs --dry-run
  dsfarm delete ds/logs rc/app
  dsfarm delete ds/logs --keep-pods
  dsfarm delete node/web7
  dsfarm delete nodes --down-for 1h -l role=web`,
		Args:              wantArgs(1, anyNumber, "a set or a node, as in ds/logs or node/web7"),
		ValidArgsFunction: completeEvery(completeObjects),
	}
	keepPods := cmd.Flags().Bool("keep-pods", false, "leave a set's pods running, with no owner")
	downFor := cmd.Flags().Duration("down-for", 0, "with 'nodes': delete every node that has been down so long")
	selector := cmd.Flags().StringP("selector", "l", "", "with 'nodes': only those that match, as in role=web,az!=a")
	addDatacentersFlags(cmd, answerSoon)
	return writes(cmd, func(ctx context.Context, o admin.Operator, args []string) (*admin.Outcome, error) {
		kind, _, _ := strings.Cut(args[0], "/")
		ofNodes, inBulk := isOneOf(nodeWords, kind), len(args) == 1 && isOneOf(nodeWords, args[0])
		switch flags := cmd.Flags(); {
		case ofNodes && *keepPods:
			return nil, usagef("--keep-pods is for sets")
		case inBulk:
			return deleteDownNodes(ctx, o, *downFor, *selector, flags.Changed("selector"))
		case flags.Changed("down-for") || flags.Changed("selector"):
			return nil, usagef("--down-for and -l go with the word nodes alone, as in: dsfarm delete nodes --down-for 1h")
		case ofNodes:
			names, err := parseDistinct(args, parseNode)
			if err != nil {
				return nil, err
			}
			return o.DeleteNodes(ctx, names)
		}
		refs, err := parseDistinct(args, parseSet)
		if err != nil {
			return nil, err
		}
		if *keepPods {
			return o.DeleteKeepingPods(ctx, refs)
		}
		return o.Delete(ctx, refs)
	})
}

func deleteDownNodes(ctx context.Context, o admin.Operator, downFor time.Duration, text string, narrowed bool) (*admin.Outcome, error) {
	if downFor <= 0 {
		return nil, usagef("say how long the nodes must have been down, as in --down-for 1h, or name one as node/NAME")
	}
	if narrowed && strings.TrimSpace(text) == "" {
		return nil, usagef("-l is empty, which would match every node; if that is meant, leave it out")
	}
	selector, err := labels.ParseSelector(text)
	if err != nil {
		return nil, usagef("-l: %w", err)
	}
	return o.DeleteDownNodes(ctx, selector, downFor)
}

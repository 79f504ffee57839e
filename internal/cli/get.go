package cli

import (
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/dsfarm/dsfarm/internal/cli/output"
	"github.com/dsfarm/dsfarm/pkg/labels"
	"github.com/dsfarm/dsfarm/pkg/types"
)

func newGetCommand() *cobra.Command {
	cmd := parentOf(&cobra.Command{
		Use:   "get",
		Short: "List sets, nodes, pods, alerts, silences or events",
		Example: `  dsfarm get ds
  dsfarm get nodes -l role=web
  dsfarm get pods ds/logs -o json
  dsfarm get ds --datacenters all`,
	},
		newGetSetsCommand(types.DaemonSet), newGetSetsCommand(types.ReplicationController),
		newGetNodesCommand(), newGetPodsCommand(), newGetAlertsCommand(), newGetSilencesCommand(), newGetEventsCommand())
	// `get ds/logs` is `get ds logs`.
	unknown := cmd.RunE
	addListFlags(cmd, "a `selector`, as in the subcommands")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) != 1 {
			return unknown(cmd, args)
		}
		o, err := parseObject(args[0])
		switch {
		case err != nil:
			return unknown(cmd, args)
		case o.Node != "":
			return runList(getNodes)(cmd, args)
		default:
			return runList(func(q listQuery) error { return getSets(q, o.Set.Kind) })(cmd, args)
		}
	}
	return cmd
}

// listQuery is one run of a subcommand of get.
type listQuery struct {
	site
	// name is the argument, if there is one.
	name     string
	selector labels.Selector
}

func addListFlags(cmd *cobra.Command, selects string) {
	cmd.Flags().StringArrayP("selector", "l", nil, selects)
	addOutputFlag(cmd)
	addDatacentersFlags(cmd, answerSoon)
}

func runList(list func(listQuery) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		var q listQuery
		if len(args) > 0 {
			q.name = args[0]
			if q.name == "" {
				return usagef("the name is empty")
			}
		}
		texts, err := cmd.Flags().GetStringArray("selector")
		if err != nil {
			return err
		}
		selectors := make([]labels.Selector, len(texts))
		for i, text := range texts {
			selectors[i], err = labels.ParseSelector(text)
			if err != nil {
				return usagef("-l: %w", err)
			}
		}
		q.selector = labels.All(selectors...)
		return atEachSite(cmd, func(s site) error { return list(listQuery{s, q.name, q.selector}) })
	}
}

// matching returns the items whose fields pass the selector.
func matching[T any](q listQuery, items []T, fields func(T) labels.Set) []T {
	return slices.DeleteFunc(items, func(item T) bool { return !q.selector.Matches(fields(item)) })
}

// printList prints items as an array or a table. For none it tells standard
// error, so that a pipe gets nothing.
func printList[T any](q listQuery, what string, items []T, table func(*output.Printer, []T) *output.Table) error {
	switch {
	case q.out.Structured():
		return q.out.Data(append([]T{}, items...))
	case len(items) > 0:
		return table(q.out, items).Print()
	case q.selector.String() != "":
		_, usage := pflag.UnquoteUsage(q.cmd.Flags().Lookup("selector"))
		q.notes.Printf("No %s match %s. Here -l is %s.\n", what, q.selector, usage)
	default:
		q.notes.Printf("No %s.\n", what)
	}
	return nil
}

package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/dsfarm/dsfarm/internal/cli/output"
	"github.com/dsfarm/dsfarm/internal/consul"
	"github.com/dsfarm/dsfarm/internal/view"
)

func newDescribeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "describe SET | node/NAME",
		Short: "Show a set or a node, with its problems and events",
		Long: `Show a set or a node, with its problems and latest events.
A manifest's config and env are never shown.`,
		Example: `  dsfarm describe ds/logs
  dsfarm describe node/web1 -o yaml`,
		Args:              wantArgs(1, 1, "one set or node, such as ds/logs or node/web1"),
		ValidArgsFunction: completeArgs(completeObjects),
		RunE: func(cmd *cobra.Command, args []string) error {
			o, err := parseObject(args[0])
			if err != nil {
				return err
			}
			client, err := connect(cmd)
			if err != nil {
				return err
			}
			if o.Node != "" {
				return describeNode(cmd.Context(), client, printer(cmd), o.Node)
			}
			return describeSet(cmd.Context(), client, printer(cmd), o.Set)
		},
	}
	addOutputFlag(cmd)
	return cmd
}

func latestEvents(ctx context.Context, client *consul.Client, o object) ([]view.Event, error) {
	const shown = 10
	events, err := view.EventsOf(ctx, client, eventsKey(o))
	return events[max(0, len(events)-shown):], err
}

func printLatestEvents(out *output.Printer, events []view.Event) error {
	table := out.Table()
	for _, e := range events {
		table.Row(ageOf(e.Time)+" ago", e.Type, eventText(e))
	}
	return printSection(out, "Events", len(events), table)
}

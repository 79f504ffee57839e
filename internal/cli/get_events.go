package cli

import (
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dsfarm/dsfarm/internal/base/words"
	"github.com/dsfarm/dsfarm/internal/cli/output"
	"github.com/dsfarm/dsfarm/internal/consul"
	"github.com/dsfarm/dsfarm/internal/store/events"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/view"
	"github.com/dsfarm/dsfarm/pkg/labels"
)

func newGetEventsCommand() *cobra.Command {
	var (
		tail      int
		withNodes bool
	)
	cmd := &cobra.Command{
		Use: "events [SET | node/NAME]", Aliases: []string{"event"},
		Short: "List what has happened, oldest first",
		Long:  "List what has happened to every set, or to one set or node, oldest first.",
		Example: `  dsfarm get events
  dsfarm get events ds/logs --tail 10
  dsfarm get events --nodes -l type=rebooted`,
		Args:              wantArgs(0, 1, "at most one set or node"),
		ValidArgsFunction: completeArgs(completeObjects),
		RunE:              runList(func(q listQuery) error { return getEvents(q, withNodes, tail) }),
	}
	addListFlags(cmd, "a `selector` on type")
	cmd.Flags().IntVar(&tail, "tail", 100, "how many of the latest to show; -1 is all")
	cmd.Flags().BoolVar(&withNodes, "nodes", false, "with no name, show every node's events too")
	return cmd
}

func getEvents(q listQuery, withNodes bool, tail int) error {
	if err := checkTail(tail); err != nil {
		return err
	}
	events, err := loadEvents(q, withNodes)
	if err != nil {
		return err
	}
	events = matching(q, events, func(e view.Event) labels.Set { return labels.Set{"type": e.Type} })
	if tail >= 0 {
		events = events[max(0, len(events)-tail):]
	}
	return printList(q, "events", events, eventTable)
}

func checkTail(tail int) error {
	if tail < -1 {
		return usagef("--tail is %d; give a count, or -1 for all", tail)
	}
	return nil
}

func loadEvents(q listQuery, withNodes bool) ([]view.Event, error) {
	ctx := q.ctx
	if q.name == "" && withNodes {
		return view.Events(ctx, q.client, view.Trees(keys.Events, keys.Changes))
	}
	if q.name == "" {
		events, err := view.Events(ctx, q.client, view.Trees(keys.Events+keys.DaemonSets, keys.Events+keys.Controllers, keys.Changes))
		return slices.DeleteFunc(events, func(e view.Event) bool { return strings.HasPrefix(e.Object, "node/") }), err
	}
	o, err := parseObject(q.name)
	if err != nil {
		return nil, err
	}
	events, err := view.EventsOf(ctx, q.client, eventsKey(o))
	if err == nil && len(events) == 0 {
		err = mustExist(ctx, q.client, o)
	}
	return events, err
}

func eventsKey(o object) string {
	if o.Node != "" {
		return keys.NodeEvents(o.Node)
	}
	return keys.SetEvents(o.Set)
}

// mustExist fails unless a node has labels, or a set a spec.
func mustExist(ctx context.Context, client *consul.Client, o object) error {
	key := keys.Spec(o.Set)
	if o.Node != "" {
		key = keys.NodeLabels.Node(o.Node)
	}
	switch entry, err := client.Get(ctx, key); {
	case err != nil || entry.Exists():
		return err
	case o.Node != "":
		return noSuchNode(ctx, client, o.Node)
	default:
		return noSuchSet(ctx, client, o.Set)
	}
}

func eventText(e view.Event) string {
	if len(e.Nodes) == 0 {
		return e.Message
	}
	nodes := words.All(e.Nodes)
	if len(e.Nodes) == events.MaxNodes {
		nodes += ", ..."
	}
	return e.Message + " (" + nodes + ")"
}

func eventTable(out *output.Printer, events []view.Event) *output.Table {
	table := out.Table("AGE", "OBJECT", "TYPE", "MESSAGE")
	for _, e := range events {
		table.Row(ageOf(e.Time), e.Object, e.Type, eventText(e))
	}
	return table
}

package cli

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/dsfarm/dsfarm/internal/admin"
	"github.com/dsfarm/dsfarm/internal/api"
	"github.com/dsfarm/dsfarm/internal/cli/output"
	"github.com/dsfarm/dsfarm/pkg/types"
)

func newGetPodsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "pods [POD | SET | node/NAME]", Aliases: []string{"pod"},
		Short: "List pods",
		Long: `List pods: all, those with one id, those of a set, or those on a node.
INTENT is the revision that should run, and REALITY the one that does.`,
		Example: `  dsfarm get pods ds/logs
  dsfarm get pods node/web1
  dsfarm get pods logship -l az=a -o json`,
		Args:              wantArgs(0, 1, "at most one pod id, set or node"),
		ValidArgsFunction: completeArgs(completeObjects),
		RunE:              runList(getPods),
	}
	addListFlags(cmd, "a `selector` on the labels of the pods' nodes")
	return cmd
}

func getPods(q listQuery) error {
	ctx, filter := q.ctx, admin.PodFilter{Selector: q.selector}
	if strings.Contains(q.name, "/") {
		o, err := parseObject(q.name)
		if err != nil {
			return err
		}
		filter.Owner, filter.Node = o.Set, o.Node
	} else if q.name != "" {
		if err := types.CheckName(q.name); err != nil {
			return usageError{err}
		}
		filter.ID = types.PodID(q.name)
	}
	pods, known, err := admin.FindPods(ctx, q.client, filter)
	switch {
	case err != nil:
		return err
	case known:
		return printList(q, "pods", pods, podTable)
	case filter.Node != "":
		return noSuchNode(ctx, q.client, filter.Node)
	case filter.ID != "":
		return notFoundf("no pod has the id %s; for a set's pods write ds/%[1]s, and for a node's node/%[1]s", filter.ID)
	default:
		return noSuchSet(ctx, q.client, filter.Owner)
	}
}

func podTable(out *output.Printer, pods []api.Pod) *output.Table {
	table := out.Table("NODE", "POD", "OWNER", "INTENT", "REALITY", "HEALTH", "RESTARTS", "MESSAGE")
	for _, pod := range pods {
		reality := output.Plain(pod.Reality)
		if pod.Reality != pod.Intent {
			reality = output.Warn(pod.Reality)
		}
		table.Row(pod.Node, pod.ID, pod.Owner, pod.Intent, reality, tinted(pod.Health), pod.Restarts, pod.Message)
	}
	return table
}

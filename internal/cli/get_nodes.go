package cli

import (
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dsfarm/dsfarm/internal/api"
	"github.com/dsfarm/dsfarm/internal/cli/output"
	"github.com/dsfarm/dsfarm/internal/fleet"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/nodeinfo"
	"github.com/dsfarm/dsfarm/internal/view"
	"github.com/dsfarm/dsfarm/pkg/types"
)

func newGetNodesCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "nodes [NAME]", Aliases: []string{"node"},
		Short: "List nodes",
		Example: `  dsfarm get nodes
  dsfarm get nodes -l 'role=web,az in (a,b)'
  dsfarm get nodes web1 -o json`,
		Args:              wantArgs(0, 1, "at most one name"),
		ValidArgsFunction: completeArgs(completeNodes),
		RunE:              runList(getNodes),
	}
	addListFlags(cmd, "a `selector` on the nodes' labels")
	cmd.Flags().Bool("published", false, "also show the labels that each node publishes; -o json always has them")
	return cmd
}

func getNodes(q listQuery) error {
	ctx, request := q.ctx, view.Nodes()
	var name types.NodeName
	if q.name != "" {
		var err error
		name, err = parseNode(q.name)
		if err != nil {
			return err
		}
		request = view.Node(name)
	}
	state, err := view.Read(ctx, q.client, request)
	if err != nil {
		return err
	}
	if name != "" && !state.Node(name).Exists() {
		return noSuchNode(ctx, q.client, name)
	}
	found := api.NodesMatching(state, q.selector)
	// The table has no count of pods, which takes the fleet's largest tree.
	if q.out.Structured() {
		if err := view.Into(ctx, q.client, state, intentsOn(found)); err != nil {
			return err
		}
	}
	nodes := make([]api.Node, len(found))
	for i, node := range found {
		nodes[i] = api.DescribeNode(node)
	}
	published, _ := q.cmd.Flags().GetBool("published") // `get node/NAME` has no such flag
	return printList(q, "nodes", nodes, func(out *output.Printer, nodes []api.Node) *output.Table { return nodeTable(out, nodes, published) })
}

func intentsOn(nodes []*fleet.Node) (request view.Request) {
	if len(nodes) > view.FewNodes {
		return view.Trees(keys.Intents)
	}
	for _, node := range nodes {
		request.Prefixes = append(request.Prefixes, keys.Intents.Folder(node.Name))
	}
	return request
}

func nodeTable(out *output.Printer, nodes []api.Node, published bool) *output.Table {
	header := []string{"NAME", "STATE", "PRESSURE", "TAINTS", "LABELS"}
	if published {
		header = append(header, "FROM THE NODE")
	}
	table := out.Table(header...)
	for _, node := range nodes {
		var pressure []string
		if node.Agent != nil && node.Agent.Condition(nodeinfo.OutOfDisk).Status {
			pressure = append(pressure, "disk")
		}
		if node.Agent != nil && node.Agent.Condition(nodeinfo.InodePressure).Status {
			pressure = append(pressure, "inodes")
		}
		marks := slices.Sorted(maps.Keys(node.Taints))
		if len(node.Suspensions) > 0 {
			marks = append(marks, "(suspended)")
		}
		taints := strings.Join(marks, ",")
		row := []any{node.Name, tinted(node.State), output.Bad(strings.Join(pressure, ",")), output.Warn(taints), shownLabels(node), node.Published.String()}
		table.Row(row[:len(header)]...)
	}
	return table
}

func shownLabels(node api.Node) output.Styled {
	if node.LabelsError != "" {
		return output.Bad("unreadable: " + node.LabelsError)
	}
	return output.Plain(node.Labels.String())
}

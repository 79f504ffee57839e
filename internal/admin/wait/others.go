package wait

import (
	"context"
	"strings"

	"github.com/dsfarm/dsfarm/internal/api"
	"github.com/dsfarm/dsfarm/internal/consul"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/nodeinfo"
	"github.com/dsfarm/dsfarm/internal/view"
	"github.com/dsfarm/dsfarm/pkg/types"
)

const noFarm = "no farm is running; start one with 'dsfarm farm'"

// Farm is ready once some farm is alive.
func Farm(client *consul.Client) Look {
	return func(ctx context.Context) (Standing, error) {
		state, err := view.Read(ctx, client, view.Trees(keys.Farms))
		var names []string
		for _, member := range api.Members(state) {
			names = append(names, member.Name)
		}
		if len(names) == 0 {
			return Standing{Summary: noFarm}, err
		}
		return Standing{Ready: true, Summary: "running: " + strings.Join(names, ", ")}, err
	}
}

// Node is ready once it has labels, and a live agent that says so.
func Node(client *consul.Client, name types.NodeName) Look {
	return func(ctx context.Context) (Standing, error) {
		state, err := view.Read(ctx, client, view.Node(name))
		node := state.Node(name)
		var summary string
		switch now := api.StateOf(node); {
		case !node.Exists():
			summary = "absent: there is no " + client.Prefix().Full(keys.NodeLabels.Node(name))
		case now == api.NoAgent:
			summary = "without an agent: none has ever run there"
		case now == api.Down:
			summary = "down: its agent is not running, or cannot reach Consul"
		case now == api.NotReady:
			summary = "not ready: " + node.Record.Condition(nodeinfo.Ready).Message
		default:
			return Standing{Ready: true, Summary: "ready"}, err
		}
		return Standing{Summary: summary}, err
	}
}

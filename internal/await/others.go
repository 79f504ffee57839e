package await

import (
	"context"
	"strings"

	"github.com/dsfarm/dsfarm/internal/consul"
	"github.com/dsfarm/dsfarm/internal/inspect"
	"github.com/dsfarm/dsfarm/internal/keys"
	"github.com/dsfarm/dsfarm/internal/report"
	"github.com/dsfarm/dsfarm/internal/snapshot"
	"github.com/dsfarm/dsfarm/pkg/types"
)

const noFarm = "no farm is running; start one with 'dsfarm farm'"

// Farm is ready once some farm is alive.
func Farm(client *consul.Client) Look {
	return func(ctx context.Context) (Standing, error) {
		state, err := snapshot.Read(ctx, client, snapshot.Trees(keys.Farms))
		var names []string
		for _, member := range inspect.Members(state) {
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
		state, err := snapshot.Read(ctx, client, snapshot.Node(name))
		node := state.Node(name)
		var summary string
		switch now := inspect.StateOf(node); {
		case !node.Exists():
			summary = "absent: there is no " + client.Prefix().Full(keys.NodeLabels.Node(name))
		case now == inspect.NoAgent:
			summary = "without an agent: none has ever run there"
		case now == inspect.Down:
			summary = "down: its agent is not running, or cannot reach Consul"
		case now == inspect.NotReady:
			summary = "not ready: " + node.Record.Condition(report.Ready).Message
		default:
			return Standing{Ready: true, Summary: "ready"}, err
		}
		return Standing{Summary: summary}, err
	}
}

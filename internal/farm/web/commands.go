package web

import (
	"github.com/dsfarm/dsfarm/internal/api"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/pkg/alerting"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// command is a line to paste, and what it does.
type command struct{ Does, Line string }

// shell writes commands for the fleet under one prefix.
type shell struct{ prefix keys.Prefix }

func (sh shell) dsfarm(does string, args ...string) command {
	return command{does, sh.prefix.Command(args...)}
}

// remedies puts the planner's remedies as a page lists them. The dashboard makes none.
func remedies(all []alerting.Remedy) (commands []command) {
	for _, remedy := range all {
		commands = append(commands, command{"To " + remedy.Purpose, remedy.Command})
	}
	return commands
}

func (sh shell) describe(name string) command { return sh.dsfarm("See it all", "describe", name) }

func (sh shell) explain(set string, node types.NodeName) command {
	return sh.dsfarm("Ask why", "explain", set, "node/"+string(node))
}

func (sh shell) forSet(set api.Set) []command {
	key := keys.Spec(set.SetRef)
	if set.SpecIndex == 0 {
		key = keys.LastSpec(set.SetRef)
	}
	return []command{sh.describe(set.Name), {"Read its spec", "consul kv get " + sh.prefix.Arg(key)}}
}

func (sh shell) forNode(node api.Node) []command {
	name := "node/" + string(node.Name)
	commands := []command{sh.describe(name)}
	_, cordoned := node.Taints[keys.Cordoned]
	_, draining := node.Taints[keys.Draining]
	if cordoned || draining {
		commands = append(commands, sh.dsfarm("Take new pods again", "uncordon", name))
	} else {
		commands = append(commands, sh.dsfarm("Keep new pods off", "cordon", name))
	}
	return append(commands, command{"Read its labels", "consul kv get " + sh.prefix.Arg(keys.NodeLabels.Node(node.Name))})
}

package web

import (
	"slices"
	"strconv"
	"strings"

	"github.com/dsfarm/dsfarm/internal/api"
	"github.com/dsfarm/dsfarm/internal/base/words"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/status"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// command is a line to paste, and what it does.
type command struct{ Does, Line string }

// shell writes commands for the fleet under one prefix.
type shell struct{ prefix keys.Prefix }

func (sh shell) dsfarm(does string, args ...string) command {
	line := "dsfarm"
	for _, arg := range args {
		line += " " + keys.Prefix("").Arg(arg)
	}
	if sh.prefix != "" {
		line += " --prefix=" + strings.TrimSuffix(string(sh.prefix), "/")
	}
	return command{does, line}
}

// remedies returns the commands that bear on a set's state.
func (sh shell) remedies(set api.Set) []command {
	if !set.Served || !set.Observed {
		return []command{sh.dsfarm("Check the farms", "doctor")}
	}
	switch set.Status.State {
	case status.Held:
		// The number keeps a late paste from removing more than the page showed.
		held := set.Status.Reasons[status.RemovalHeld]
		return []command{sh.dsfarm("If it was meant, remove "+words.GroupedCount(held, "pod"), "approve", set.Name, strconv.Itoa(held))}
	case status.Stalled:
		return []command{sh.dsfarm("See what it waits for", "rollout", "status", set.Name), sh.dsfarm("Go back", "rollout", "undo", set.Name)}
	case status.Paused:
		if slices.ContainsFunc(set.Status.Problems, func(p status.Problem) bool { return p.Reason == status.AwaitsPromotion }) {
			return []command{sh.dsfarm("Let the canary go on", "rollout", "promote", set.Name)}
		}
		return []command{sh.dsfarm("Go on", "rollout", "resume", set.Name)}
	case status.RolledBack:
		return []command{sh.dsfarm("See its revisions", "rollout", "history", set.Name)}
	case status.Progressing:
		return []command{sh.dsfarm("Follow it", "rollout", "status", set.Name), sh.dsfarm("Pause it", "rollout", "pause", set.Name)}
	case status.Disabled:
		return []command{sh.dsfarm("Enable it", "enable", set.Name)}
	default:
		return nil
	}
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
	return append(sh.remedies(set), sh.describe(set.Name), command{"Read its spec", "consul kv get " + sh.prefix.Arg(key)})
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

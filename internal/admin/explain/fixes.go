package explain

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/dsfarm/dsfarm/internal/api"
	"github.com/dsfarm/dsfarm/internal/fleet"
	"github.com/dsfarm/dsfarm/internal/plan"
	"github.com/dsfarm/dsfarm/internal/store/alertbook"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/nodeinfo"
	"github.com/dsfarm/dsfarm/internal/store/status"
	"github.com/dsfarm/dsfarm/pkg/alerting"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// Fix is a command to paste.
type Fix = alerting.Remedy

// advice gathers the fixes for one verdict.
type advice struct {
	prefix keys.Prefix
	state  *fleet.State
	set    api.Set
	status status.Status
	node   *fleet.Node
	found  []Fix
}

// fixes returns what an operator might run next: the farm's remedies, then what bears
// on the node's reason, and then what keeps the whole set still.
func fixes(prefix keys.Prefix, state *fleet.State, set api.Set, st status.Status, v plan.Verdict) []Fix {
	a := &advice{prefix: prefix, state: state, set: set, status: st, node: state.Node(v.Node), found: []Fix{}}
	if v.Reason == status.RemovalHeld {
		a.selectIt("keep the pod")
	}
	for _, problem := range a.problems() {
		a.add(slices.DeleteFunc(slices.Clone(problem.Remedies), a.leadsElsewhere)...)
	}
	a.forReason(v)
	switch {
	case v.Reason == status.Running || v.Reason == status.Rewound:
	case state.Freeze(set.SetRef) != nil:
		a.run("let the set's pods change again", "unfreeze", set.Name)
	case st.State == status.Frozen:
		a.run("see why the set is frozen", "describe", set.Name)
	case st.State == status.Invalid:
		a.run("see what is wrong with the spec", "describe", set.Name)
	}
	return a.found
}

// offers reports whether a command is there already, perhaps with more arguments.
func (a *advice) offers(command string) bool {
	return slices.ContainsFunc(a.found, func(f Fix) bool { return strings.HasPrefix(f.Command+" ", command+" ") })
}

func (a *advice) add(more ...Fix) {
	for _, fix := range more {
		if !a.offers(fix.Command) {
			a.found = append(a.found, fix)
		}
	}
}

func (a *advice) run(purpose string, args ...string) {
	a.add(Fix{Purpose: purpose, Command: a.prefix.Command(args...)})
}

// problems returns those that the farm has reported and that name the node.
func (a *advice) problems() []status.Problem {
	if !a.set.Observed {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(a.set.Status.Problems), func(p status.Problem) bool { return !slices.Contains(p.Nodes, a.node.Name) })
}

// leadsElsewhere reports whether a remedy is to run explain, or is about another node.
// A problem of several nodes has such remedies for the first of them.
func (a *advice) leadsElsewhere(remedy Fix) bool {
	command, ours := strings.CutPrefix(remedy.Command, a.prefix.Command())
	return ours && (strings.HasPrefix(command, " explain ") || slices.ContainsFunc(strings.Fields(command), func(arg string) bool {
		name, isNode := strings.CutPrefix(arg, "node/")
		if !isNode {
			name, isNode = strings.CutPrefix(arg, "--node=")
		}
		return isNode && types.NodeName(name) != a.node.Name
	}))
}

func (a *advice) forReason(v plan.Verdict) {
	set, st, node, nodeArg := a.set, a.status, a.node, "node/"+string(v.Node)
	if strings.Contains(v.Detail, "consul kv ") && (v.Reason == status.InvalidLabels || v.Reason == status.Tainted || v.Reason == status.Cordoned) {
		return // the verdict has the command
	}
	switch v.Reason {
	case status.Running:
		if slices.ContainsFunc(a.problems(), func(p status.Problem) bool { return p.Reason == status.Reason(alertbook.CrashLooping) }) {
			a.readOutput()
		}
	case status.Rewound:
		a.run("see what accepting Consul's earlier state would change", "recover", "--dry-run")
	case status.NotSelected:
		a.selectIt("make the set select it")
		if set.Replicas != nil && !set.Disabled && node.SelectedBy(a.state.Set(set.SetRef).Spec) && node.Pod(set.PodID).Intent == nil {
			a.run("add a replica, on the first eligible node", "scale", set.Name, strconv.Itoa(*set.Replicas+1))
		}
	case status.RemovalHeld:
		// The farm's own remedy has the count that it will accept.
		if !a.offers(a.prefix.Command("approve", set.Name)) {
			held := strconv.Itoa(st.Reasons[status.RemovalHeld])
			a.run("let all "+held+" held pods go", "approve", set.Name, held)
		}
	case status.Suspended:
		a.run("end every suspension on the node", "unsuspend", nodeArg)
	case status.MissingValue:
		a.run("see the node's labels", "describe", nodeArg)
	case status.Requires:
		a.add(requiresFixes(a.prefix, a.state, set, v)...)
	case status.Required:
		a.selectIt("keep the pod")
		a.add(requiredFixes(a.prefix, node, set)...)
	case status.Removing:
		a.selectIt("keep the pod")
	case status.Contended:
		for _, rival := range a.state.SetsWithPod(set.PodID) {
			if rival.Ref != set.SetRef && (node.SelectedBy(rival.Spec) || node.Pod(set.PodID).OwnedBy(rival.Ref)) {
				a.run("see the other set, and then narrow one selector", "describe", rival.Ref.String())
			}
		}
	case status.Waiting:
		a.endWait()
	case status.Starting, status.Unhealthy:
		a.readOutput()
		if v.Reason == status.Unhealthy && st.Charged > 0 && st.LastGood != "" && !v.Good && st.State != status.Invalid {
			a.run("go back to the last good revision", "rollout", "undo", set.Name)
		}
		a.run("see the node's pods and events", "describe", nodeArg)
	default:
		a.run("see the node's conditions and pods", "describe", nodeArg)
	}
}

func (a *advice) selectIt(purpose string) {
	if edits := labelEdits(a.state.Set(a.set.SetRef), a.node); len(edits) > 0 {
		a.add(Fix{Purpose: purpose, Command: labelCommand(a.prefix, a.node, edits)})
	}
}

func (a *advice) endWait() {
	switch state, name := a.status.State, a.set.Name; {
	case a.set.Disabled:
		a.run("let the set act again", "enable", name)
	case state == status.Frozen || state == status.Invalid:
	case state == status.Paused && a.state.Set(a.set.SetRef).Spec.Rollout.Paused:
		a.run("go on", "rollout", "resume", name)
	case state == status.Paused:
		a.run("go on past the canary", "rollout", "promote", name)
	default:
		a.run("follow the rollout", "rollout", "status", name)
	}
}

func (a *advice) readOutput() {
	switch {
	case !a.node.Alive:
	case a.node.Has(nodeinfo.FeatureOrders):
		a.run("read the pod's output", "logs", a.set.Name, "--node="+string(a.node.Name))
	default:
		pod := string(a.status.PodID)
		if strings.HasPrefix(pod, "-") {
			pod = "-- " + pod
		}
		a.add(Fix{Purpose: fmt.Sprintf("read the pod's output, on %s itself", a.node.Name), Command: "dsfarm logs --tail 50 " + pod})
	}
}

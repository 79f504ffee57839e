package plan

import (
	"fmt"
	"strconv"

	"github.com/dsfarm/dsfarm/internal/base/words"
	"github.com/dsfarm/dsfarm/internal/plan/rollout"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/nodeinfo"
	"github.com/dsfarm/dsfarm/pkg/alerting"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// Each function here returns the remedies of one alert, the safest first. A command
// names the revision or the count that it is for, so that one which is pasted late, or
// twice, does no more than it said.

func (s *subject) remedy(purpose string, args ...string) alerting.Remedy {
	return alerting.Remedy{Purpose: purpose, Command: s.prefix.Command(args...)}
}

func (s *subject) describeIt(purpose string) alerting.Remedy {
	return s.remedy(purpose, "describe", s.Ref.String())
}

func nodeArg(d *decision) string { return "node/" + string(d.node.Name) }

// lookAt is for learning what is wrong on the first of some nodes.
func lookAt(s *subject, nodes decisions) []alerting.Remedy {
	if len(nodes) == 0 {
		return []alerting.Remedy{s.describeIt("see where the set stands")}
	}
	d := nodes[0]
	if d.owned() && d.node.Alive && d.node.Has(nodeinfo.FeatureOrders) && d.gate == nil && (d.class != rollout.Available || d.looping) {
		return []alerting.Remedy{s.remedy(fmt.Sprintf("read the pod's output on %s", d.node.Name), "logs", s.Ref.String(), "--node="+string(d.node.Name))}
	}
	return []alerting.Remedy{s.remedy(fmt.Sprintf("see the conditions, pods and events of %s", d.node.Name), "describe", nodeArg(d))}
}

// undo is nil unless the spec has moved on from a good revision.
func undo(o *outcome, purpose string) []alerting.Remedy {
	s, good := o.set, o.state.Rollout.Good
	if s.blueprint(good) == nil || good == s.own.Revision {
		return nil
	}
	return []alerting.Remedy{s.remedy(fmt.Sprintf(purpose, good), "rollout", "undo", s.Ref.String(), "--to", string(good))}
}

const goBack = "go back to revision %s, the last good one, within the budget"

func stallRemedies(o *outcome, stuck decisions) (found []alerting.Remedy) {
	s := o.set
	if !s.rolledBack() {
		found = undo(o, goBack)
	}
	found = append(found, lookAt(s, stuck)...)
	// A cordon frees the budget, so it is offered only if what is rolling out works elsewhere.
	if len(stuck) == 1 && o.tally.Tried > 0 && !revalued(o, stuck[0]) {
		found = append(found, s.remedy(fmt.Sprintf("go on to the next nodes without %s, but only if that node is at fault", stuck[0].node.Name), "cordon", nodeArg(stuck[0])))
	}
	return found
}

func holdRemedies(o *outcome, held decisions) []alerting.Remedy {
	s := o.set
	first := s.remedy(fmt.Sprintf("see why the set no longer wants %s", held[0].node.Name), "explain", s.Ref.String(), nodeArg(held[0]))
	if s.mode == deleted {
		first = s.describeIt("see what is left of the set")
		if back := lastSpec(s); back != nil {
			first = back[0]
		}
	}
	purpose := "remove " + words.Count(len(held), "pod")
	serving := func(d *decision) bool { return d.class.Serving() }
	if lost := held.count(serving); lost > 0 && lost == o.quiet.Total()+o.nodes.count(serving) {
		purpose += ", which leaves the set with none that serves"
	}
	return []alerting.Remedy{first, s.remedy(purpose, "approve", s.Ref.String(), strconv.Itoa(len(held)))}
}

// lastSpec is nil unless a farm has seen a valid spec.
func lastSpec(s *subject) []alerting.Remedy {
	if len(s.stored.State.History) == 0 {
		return nil
	}
	return []alerting.Remedy{{
		Purpose: "put back the last valid spec",
		Command: fmt.Sprintf(`spec=$(consul kv get -base64 %s) && echo "$spec" | consul kv put -base64 %s -`, s.prefix.Arg(keys.LastSpec(s.Ref)), s.prefix.Arg(keys.Spec(s.Ref))),
	}}
}

func invalidRemedies(s *subject) []alerting.Remedy {
	read := alerting.Remedy{Purpose: "read the spec as it is stored", Command: "consul kv get " + s.prefix.Arg(keys.Spec(s.Ref))}
	if types.CheckName(s.Ref.ID) != nil {
		return nil
	}
	return append([]alerting.Remedy{read}, lastSpec(s)...)
}

func lostRemedies(s *subject) []alerting.Remedy {
	return []alerting.Remedy{s.describeIt("see which revision the spec asks for"), {
		Purpose: "start afresh, and forget any rollback or hold",
		Command: fmt.Sprintf("consul kv put %s %s", s.prefix.Arg(keys.Approval(s.Ref)), Reset),
	}}
}

func pairRemedies(s *subject, younger types.SetRef) []alerting.Remedy {
	return []alerting.Remedy{s.remedy(fmt.Sprintf("disable %s, the younger set, which ends this and stops no pod", younger), "disable", younger.String())}
}

func shortageRemedies(s *subject, short int) []alerting.Remedy {
	found := []alerting.Remedy{s.describeIt("see why nodes are left out")}
	if fits := s.controller.Replicas - short; fits > 0 {
		found = append(found, s.remedy("make do with "+words.Count(fits, "replica"), "scale", s.Ref.String(), strconv.Itoa(fits)))
	}
	return found
}

func strandedRemedies(s *subject, stuck decisions) []alerting.Remedy {
	d := stuck[0]
	found := []alerting.Remedy{s.remedy(fmt.Sprintf("see the conditions, pods and events of %s", d.node.Name), "describe", nodeArg(d))}
	if d.misplaced == draining {
		found = append(found, s.remedy(fmt.Sprintf("stop draining %s, so that the replica can stay", d.node.Name), "uncordon", nodeArg(d)))
	}
	return found
}

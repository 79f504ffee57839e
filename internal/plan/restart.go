package plan

import (
	"fmt"
	"slices"

	"github.com/dsfarm/dsfarm/internal/base/words"
	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/internal/store/nodeinfo"
	"github.com/dsfarm/dsfarm/internal/store/status"
)

// restartName returns the name of the restart that a node's pod is to have had, if any.
func (s *subject) restartName(o *observation) string {
	if r := s.restart; r != nil && r.Err == nil && !o.rewound && o.node.Has(nodeinfo.FeatureRestart) && o.node.Labelling.Matches(r.When) {
		return r.Name
	}
	return ""
}

// endRestart deletes an order to restart once it has reached every live pod.
func (o *outcome) endRestart(c *clock) {
	s, r := o.set, o.set.restart
	pending := func(d *decision) bool {
		name, has := s.restartName(&d.observation), d.has()
		return d.rewound || d.kept() && d.selected && !d.down && name != "" && (has == nil || has.Values.Restart != name)
	}
	if r == nil || r.Err != nil || o.quiet.Behind > 0 || slices.ContainsFunc(o.nodes, pending) {
		return
	}
	o.stateOps = append(o.stateOps, kv.Unchanged(r.Entry.Key, r.Entry.ModifyIndex), kv.Remove(r.Entry.Key, r.Entry.ModifyIndex))
	o.note(c, "restarted", fmt.Sprintf("the restart %s has reached every live pod that it can", r.Name))
}

// reportOrders says what an operator has ordered, and what is wrong with it.
func reportOrders(r *report) {
	s := r.set
	if s.Freeze != nil {
		text := "An operator has frozen the set, so none of its pods is added, changed or removed."
		if s.Freeze.Reason != "" {
			text += " The reason given is: " + s.Freeze.Reason
		}
		r.problem(status.Reason(status.Frozen), nil, text, s.remedy("let its pods change again", "unfreeze", s.Ref.String()))
	}
	if order := s.restart; order != nil && order.Err != nil {
		r.problem(status.InvalidApproval, nil, fmt.Sprintf("%s restarts nothing: %s. Write a name such as 2030-01-31, and then a selector if it is for only some nodes.",
			s.prefix.Arg(order.Entry.Key), words.Clip(order.Err.Error())))
	}
}

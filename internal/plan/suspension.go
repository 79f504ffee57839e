package plan

import "github.com/dsfarm/dsfarm/internal/plan/fit"

// observeSuspension makes a node on which the set's pod is suspended count as down,
// though none of a down node's timers runs for it. Only the agent's word counts. Its
// record and its report reach the view in either order, so one of them is enough.
func (o *observation) observeSuspension(s *subject, c *clock) {
	suspension := o.node.Suspension(s.PodID, c.now)
	if suspension != nil && o.down {
		c.wakeAt(suspension.Until)
	}
	switch {
	case suspension != nil:
		o.suspended = fit.Suspended(suspension.String())
	case !o.down && o.health != nil && o.health.Suspended:
		o.suspended = fit.Suspended("the pod is suspended")
	default:
		return
	}
	o.down = true
}

package plan

import (
	"slices"
	"time"

	"github.com/dsfarm/dsfarm/internal/plan/rollout"
	"github.com/dsfarm/dsfarm/internal/store/status"
	"github.com/dsfarm/dsfarm/pkg/ds"
)

// ailing returns the pods that should be available and are not, on nodes that
// nobody has written off.
func ailing(o *outcome) decisions {
	return o.nodes.where(func(d *decision) bool {
		return d.kept() && d.class != rollout.Available && !d.down && !d.cordoned()
	})
}

// dry reports whether the set wants pods on live, uncordoned nodes, and none serves.
func dry(o *outcome) bool {
	s := o.set
	if s.unreported || o.desired() == 0 || o.quiet.Total() > 0 || slices.ContainsFunc(o.nodes, func(d *decision) bool { return d.class.Serving() }) {
		return false
	}
	return len(wanting(o)) > 0
}

// wanting returns the live, uncordoned nodes that the set selects and no other set has.
func wanting(o *outcome) decisions {
	return o.nodes.where(func(d *decision) bool {
		return d.selected && d.up(o.set) && !d.cordoned() && (d.owned() || d.move == ds.Gain && !d.spare)
	})
}

// unavailable decides whether pods that fail outside a rollout are cause for a
// page. During one the stall covers them, as a shortage does a controller's.
func unavailable(o *outcome, dry timer, c *clock) bool {
	s, ro, sick := o.set, o.state.Rollout, ailing(o)
	if s.unreported || s.rewound || len(sick) <= o.tally.Budget && dry == 0 {
		return false
	}
	deadline := s.spec.Rollout.ProgressDeadline
	late := sick.count(func(d *decision) bool { return d.late && !d.class.Serving() })
	lasting := late > o.tally.Budget || c.lasted(dry, deadline) && (s.Pods > 0 || !o.shortage.lasting)
	return ro.Unavailable || lasting && ro.ProgressAt.IsZero() && c.Watched(deadline)
}

// loopers returns the pods in a crash loop, on nodes that nobody has written off.
func loopers(o *outcome) decisions {
	return o.nodes.where(func(d *decision) bool { return d.looping && d.kept() && !d.down && !d.cordoned() })
}

// looping reports whether more pods than the budget, or all, are in a crash loop.
func looping(o *outcome) bool {
	n := len(loopers(o))
	all := o.quiet.Total() + o.nodes.count(func(d *decision) bool { return d.kept() && d.up(o.set) && !d.cordoned() })
	return n > o.tally.Budget || n > 0 && n >= all
}

// degraded reports whether the set is failing at its job, with nothing under way
// that would mend it.
func degraded(o *outcome) bool {
	ro := o.state.Rollout
	onItsWay := func(d *decision) bool {
		return d.action != "" && !d.leaving() || d.move == ds.Wait || d.awaitsRequired() || d.class.Serving() || d.kept() && !d.down && !d.failing() && !d.timedOut
	}
	if ro.Looping || o.desired() > 0 && o.quiet.Total() == 0 && !slices.ContainsFunc(o.nodes, onItsWay) {
		return true
	}
	atRest := !ro.Open() && ro.Good == o.set.target.Revision
	return atRest && slices.ContainsFunc(ailing(o), func(d *decision) bool { return reasonOf(o, d) == status.Unhealthy })
}

// shortageGrace is how long a controller must be short to page, so that nodes
// which are labelled a moment after the spec is written wake nobody.
const shortageGrace = 5 * time.Second

// shortage is the replicas that a controller has no node for.
type shortage struct {
	replicas int
	lasting  bool
}

// stranded returns the replicas that should move, and are not leaving.
func stranded(o *outcome) decisions {
	return o.nodes.where(func(d *decision) bool { return d.misplaced != noCause && !d.leaving() })
}

func judgeShortage(o *outcome, since timer, c *clock) (shortage, timer) {
	short := o.unplaced
	if short > 0 && !o.set.controller.Static {
		// A misplaced replica that still runs stands in for its successor.
		short -= stranded(o).count(func(d *decision) bool { return d.up(o.set) })
	}
	since = c.run(since, short > 0)
	grace := shortageGrace
	if short > 0 && short <= o.nodes.count(func(d *decision) bool { return d.awaitsRequired() && !d.owned() }) {
		grace = max(grace, o.set.spec.Rollout.ProgressDeadline)
	}
	return shortage{replicas: max(0, short), lasting: c.lasted(since, grace)}, since
}

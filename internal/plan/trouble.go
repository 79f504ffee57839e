package plan

import (
	"time"

	"github.com/dsfarm/dsfarm/internal/plan/rollout"
)

// ailing returns the pods that should be available and are not, on nodes that
// nobody has written off.
func ailing(o *outcome) decisions {
	return o.nodes.where(func(d *decision) bool {
		return d.kept() && d.class != rollout.Available && !d.down && o.set.wave(d.node) == rollout.Main
	})
}

// unavailable decides whether pods that fail outside a rollout are cause for a
// page. During one, the stall covers them.
func unavailable(o *outcome, c *clock) bool {
	ro, sick := o.state.Rollout, ailing(o)
	if o.set.unreported || len(sick) <= o.tally.Budget {
		return false
	}
	late := sick.count(func(d *decision) bool { return d.late && !d.class.Serving() })
	return ro.Unavailable || late > o.tally.Budget && ro.ProgressAt.IsZero() && c.Watched(o.set.spec.Rollout.ProgressDeadline)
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
		short -= stranded(o).count(func(d *decision) bool { return !d.down })
	}
	since = c.run(since, short > 0)
	return shortage{replicas: max(0, short), lasting: c.lasted(since, shortageGrace)}, since
}

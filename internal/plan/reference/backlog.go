package reference

import (
	"slices"

	"github.com/dsfarm/dsfarm/internal/store/status"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// backlog holds the quiet rows that wait for the rollout to reach them, so that
// a round of a large rollout looks only at the next few. It may also hold rows
// that have since moved on.
type backlog struct {
	nodes  []types.NodeName
	sorted bool
}

func (b *backlog) add(s *spot) {
	if !s.backlogged {
		s.backlogged, b.sorted = true, false
		b.nodes = append(b.nodes, s.node.Name)
	}
}

// canWaitQuietly reports whether nothing but its turn stands between an available
// pod and its update.
func (r *round) canWaitQuietly(s *spot) bool {
	return r.mode == active && s.reason == status.Waiting && !s.cordoned() && growth(s.pod.Intent.Claims, r.target.Claims).IsZero()
}

// callUp looks at as much of the backlog as this round could update, and at
// enough to name in a problem.
func (r *round) callUp() {
	b := &r.backlog
	if r.quiet[quietBehind] == 0 {
		return
	}
	if !b.sorted {
		slices.Sort(b.nodes)
		b.nodes, b.sorted = slices.Compact(b.nodes), true
	}
	r.takeCensus()
	wanted := max(r.census.budget-r.census.used, status.MaxProblemNodes)
	if ro := &r.memory.Rollout; ro.Stalled && ro.Stuck == 0 {
		wanted = len(b.nodes) // the stall is about them, and the page counts them
	}
	var staying []types.NodeName
	seen := 0
	for ; seen < len(b.nodes) && wanted > 0; seen++ {
		name := b.nodes[seen]
		switch w := r.rows[name]; {
		case w == nil:
		case w.quiet == quietBehind:
			r.look(r.state.Node(name))
			staying, wanted = append(staying, name), wanted-1
		default:
			w.backlogged = false
		}
	}
	b.nodes = b.nodes[seen-len(staying):]
	copy(b.nodes, staying)
	r.sortSpots()
}

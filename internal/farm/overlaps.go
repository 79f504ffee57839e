package farm

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/dsfarm/dsfarm/internal/base/pace"
	"github.com/dsfarm/dsfarm/internal/fleet"
	"github.com/dsfarm/dsfarm/internal/plan"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// overlaps compares the selectors of sets in the background, each pair once. Long
// selectors can take a twentieth of a second a pair, and no plan waits for that.
type overlaps struct {
	compare func(a, b *fleet.Set) plan.Overlap
	// found hears of each result.
	found func(pair, plan.Overlap)
	bell  pace.Bell

	mu    sync.Mutex
	known map[pair]*comparison
	// queues take turns, so that one pod id's pairs do not hold up another's.
	queues map[types.PodID][]*comparison
}

// pair is two sets, in order.
type pair [2]types.SetRef

// comparison is of one version of each of two specs.
type comparison struct {
	a, b   *fleet.Set
	result plan.Overlap
	done   bool
}

func (c *comparison) pair() pair { return pair{c.a.Ref, c.b.Ref} }

func newOverlaps(compare func(a, b *fleet.Set) plan.Overlap, found func(pair, plan.Overlap)) *overlaps {
	return &overlaps{compare: compare, found: found, bell: pace.NewBell(), known: map[pair]*comparison{}, queues: map[types.PodID][]*comparison{}}
}

// find is plan.Input.Overlap.
func (o *overlaps) find(a, b *fleet.Set) (plan.Overlap, bool) {
	if fleet.CompareRefs(a.Ref, b.Ref) > 0 {
		a, b = b, a
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	c := o.known[pair{a.Ref, b.Ref}]
	if c != nil && selectsAlike(c.a, a) && selectsAlike(c.b, b) {
		c.a, c.b = a, b
		return c.result, c.done
	}
	c, pod := &comparison{a: a, b: b}, a.Spec.Manifest.ID
	o.known[c.pair()], o.queues[pod] = c, append(o.queues[pod], c)
	o.bell.Ring()
	return plan.Overlap{}, false
}

func selectsAlike(a, b *fleet.Set) bool {
	return a == b || a.Spec.NodeName == b.Spec.NodeName && a.Spec.Selector.String() == b.Spec.Selector.String()
}

// forget drops what is known of sets that have been deleted.
func (o *overlaps) forget(changes []fleet.SetChange) {
	gone := map[types.SetRef]bool{}
	for _, change := range changes {
		if change.New == nil {
			gone[change.Ref] = true
		}
	}
	if len(gone) == 0 {
		return
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	maps.DeleteFunc(o.known, func(p pair, _ *comparison) bool { return gone[p[0]] || gone[p[1]] })
}

func (o *overlaps) run(ctx context.Context) {
	for ctx.Err() == nil {
		turn := o.nextTurn()
		if len(turn) == 0 {
			o.bell.Wait(ctx, childTick)
		}
		for _, c := range turn {
			o.settle(c)
		}
	}
}

// nextTurn takes the first comparison from each queue.
func (o *overlaps) nextTurn() (turn []*comparison) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, pod := range slices.Sorted(maps.Keys(o.queues)) {
		queue := o.queues[pod]
		turn, o.queues[pod] = append(turn, queue[0]), queue[1:]
		if len(queue) == 1 {
			delete(o.queues, pod)
		}
	}
	return turn
}

func (o *overlaps) settle(c *comparison) {
	o.mu.Lock()
	a, b, outdated := c.a, c.b, o.known[c.pair()] != c
	o.mu.Unlock()
	if outdated {
		return
	}
	result := o.compare(a, b)
	o.mu.Lock()
	c.result, c.done = result, true
	o.mu.Unlock()
	o.found(pair{a.Ref, b.Ref}, result)
}

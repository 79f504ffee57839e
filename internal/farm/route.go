package farm

import (
	"slices"
	"strings"
	"time"

	"github.com/dsfarm/dsfarm/internal/fleet"
	"github.com/dsfarm/dsfarm/internal/plan"
	"github.com/dsfarm/dsfarm/internal/store/alertbook"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// children holds the child of each set that a farm serves. It is a plan.Waker.
type children map[types.SetRef]*child

func (cs children) Touch(ref types.SetRef, node types.NodeName) { cs[ref].touch(node) }
func (cs children) Wake(ref types.SetRef)                       { cs[ref].wake() }
func (cs children) WakeSoon(ref types.SetRef)                   { cs[ref].wakeSoon() }

func (cs children) TouchRelabelled(ref types.SetRef, change fleet.NodeChange) {
	if c := cs[ref]; c != nil && c.planner.Load().Minds(change) {
		c.touch(change.Node.Name)
	}
}

func (cs children) WakeAllSoon() {
	for _, c := range cs {
		c.wakeSoon()
	}
}

func (cs children) WakeCrowded() {
	for _, c := range cs {
		if c.planner.Load().Crowded() {
			c.wakeSoon()
		}
	}
}

// route wakes whoever a change concerns, and nobody else.
func (t *term) route(state *fleet.State, changes fleet.Changes) {
	t.mu.Lock()
	defer t.mu.Unlock()
	plan.Route(state, changes, t.children)
	now := time.Now()
	for _, change := range changes.Nodes {
		if change.Liveness {
			t.silenceBell.Ring()
		}
		if node := change.Node; node.Silent(now) != (node.DownSince != nil) {
			t.downtimeBell.Ring()
		}
		if change.Census || change.Liveness || change.Node.DownSince != nil {
			t.leaderBell.Ring()
		}
		if change.Liveness || change.Node.DownSince != nil {
			t.forgetBell.Ring()
		}
	}
	if len(state.Rewound()) > 0 || slices.ContainsFunc(changes.Pods, func(change fleet.PodChange) bool { return change.Rewound }) {
		t.leaderBell.Ring()
	}
	for _, change := range changes.Pods {
		if change.Restarts > 0 && t.children[change.Was] != nil {
			t.meters.restarts(change.Was).Inc(int64(change.Restarts))
		}
	}
	for _, change := range changes.Sets {
		t.reassign(change.Ref)
	}
	for _, ref := range changes.Owners {
		t.reassign(ref)
	}
	if len(changes.Alerts) > 0 {
		t.leaderBell.Ring()
		t.courier.Wake()
	}
	for _, key := range changes.Keys {
		t.routeKey(key)
	}
}

// routeOverlap wakes two sets whose selectors have been compared, if they have an
// alert to raise or to resolve.
func (t *term) routeOverlap(sets pair, found plan.Overlap) {
	alerted := false
	t.view.Read(func(state *fleet.State) {
		_, alerted = state.Alerts.Get(alertbook.Condition{Name: alertbook.Overlap, Sets: sets[:]}.Key())
	})
	if !found.Possible && !alerted {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.children.Wake(sets[0])
	t.children.Wake(sets[1])
}

func (t *term) routeKey(key string) {
	if path, isLock := strings.CutPrefix(key, "lock/"); isLock {
		if ref, ok := keys.ParseSet(path); ok {
			t.reassign(ref)
			t.children.Wake(ref)
		}
	} else if ref, ok := keys.ParseSet(keys.Statuses.Rest(key)); ok {
		t.children.WakeSoon(ref)
	} else if keys.Silences.Holds(key) {
		t.courier.Wake()
	} else if !keys.Approvals.Holds(key) || key == keys.Recovery {
		t.assignBell.Ring()
		t.leaderBell.Ring()
	}
}

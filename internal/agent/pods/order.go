package pods

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/dsfarm/dsfarm/internal/agent/proc"
	"github.com/dsfarm/dsfarm/internal/base/pace"
	"github.com/dsfarm/dsfarm/internal/base/words"
	"github.com/dsfarm/dsfarm/internal/spec/manifest"
	"github.com/dsfarm/dsfarm/internal/spec/order"
	"github.com/dsfarm/dsfarm/internal/store/nodeinfo"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// orderEvery is how often a pod that waits for others looks at them.
const orderEvery = 100 * time.Millisecond

// orderWait is why a pod has yet to start or to stop. It is zero if it waits for no other.
type orderWait struct {
	why string
	// overdue is set once a start has waited for the startup window, for a pod that
	// is not merely starting.
	overdue bool
}

// wasStarted reports whether a stored release is past waiting for what it requires.
func (r *release) wasStarted() bool {
	return r != nil && slices.ContainsFunc(r.Processes, func(p *process) bool { return p.ID != proc.ID{} })
}

// awaitRequired reports whether each pod that this one requires came to pass its
// check before goal ended. There is no limit: a pod never runs without them unasked.
func (p *pod) awaitRequired(goal context.Context, wanted *manifest.Manifest) bool {
	_, _ = p.trusted(wanted) // It notes a refusal, which prepare reports.
	began := time.Now()
	return p.awaitOthers(goal, func() orderWait {
		why, stuck := p.runner.whyNotStart(p.id)
		return orderWait{why: why, overdue: stuck && time.Since(began) >= p.runner.cfg.StartupWindow}
	})
}

// awaitDependents reports whether the pods that stop before this one did so before
// goal ended. Meanwhile the pod is kept running for them.
func (p *pod) awaitDependents(ctx, goal context.Context) bool {
	look := func() orderWait { return orderWait{why: p.runner.whyNotStop(p.id)} }
	var needed bool
	p.locked(func() { needed = p.state.Removing && look().why != "" })
	if r := p.state.Current; needed && r != nil && r.Phase == running && p.supervision == nil {
		p.supervise(ctx, r)
	}
	return p.awaitOthers(goal, look)
}

// awaitOthers calls look under runner.mu.
func (p *pod) awaitOthers(goal context.Context, look func() orderWait) bool {
	defer p.locked(func() { p.state.waits = orderWait{} })
	for {
		var was, is orderWait
		p.locked(func() {
			was, is = p.state.waits, look()
			p.state.waits = is
		})
		if is.why == "" {
			return goal.Err() == nil
		}
		if is.why != was.why {
			p.log.Info("the pod is " + is.why)
		}
		if pace.Sleep(goal, orderEvery) != nil {
			return false
		}
	}
}

// whyNotStart is called under mu.
func (r *Runner) whyNotStart(id types.PodID) (why string, stuck bool) {
	wanted := order.Graph(func(id types.PodID) []types.PodID {
		if p := r.pods[id]; p != nil {
			return p.state.requires()
		}
		return nil
	})
	for _, required := range wanted(id) {
		if lack, stuck := r.pods[required].lack(); lack != "" && wanted.Follows(id, required) {
			return fmt.Sprintf("waiting for pod %s, which it requires and which %s", required, lack), stuck
		}
	}
	return "", false
}

// lack says why a pod, which may be nil, is of no use to others yet. The revision that
// runs counts, even if a newer one cannot be installed.
func (p *pod) lack() (why string, stuck bool) {
	switch {
	case p == nil:
		return "is not on this node", true
	case p.state.suspended:
		return "is suspended", true
	case p.state.serves():
		return "", false
	case p.status.Health == nodeinfo.Critical:
		return "is critical", true
	default:
		return "is starting", false
	}
}

func (state *podState) serves() bool {
	if state.Current == nil || state.waits.why != "" && !state.Removing {
		return false
	}
	health, _ := state.Current.health()
	return health == nodeinfo.Passing
}

// whyNotStop is called under mu. A removal waits for every pod that requires this one,
// since the agent learns of removals one by one. A suspension waits only for the pods
// that it is stopping too.
func (r *Runner) whyNotStop(id types.PodID) string {
	installed := order.Graph(func(id types.PodID) []types.PodID {
		if p := r.pods[id]; p != nil && p.state.Current != nil {
			return p.state.Current.Manifest.Requires
		}
		return nil
	})
	first := slices.DeleteFunc(slices.Sorted(maps.Keys(r.pods)), func(other types.PodID) bool {
		state := r.pods[other].state
		halting := state.suspended && !state.stopped
		return !installed.Follows(other, id) || r.pods[id].state.suspended && !halting
	})
	if len(first) == 0 {
		return ""
	}
	return "waiting to stop, as it is required by " + words.Some(first)
}

// describeWait adds a wait for other pods to a pod's status.
func (state *podState) describeWait(s *Status) {
	if state.waits.why == "" {
		return
	}
	s.Health, s.HealthRevision, s.Message = nodeinfo.Unknown, state.Wanted.Revision, state.waits.why
	if state.waits.overdue {
		s.Health = nodeinfo.Critical
	}
	if state.Removing {
		s.Warning = fmt.Sprintf("pod %s has no intent, and is %s", s.ID, state.waits.why)
	}
}

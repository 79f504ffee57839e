package pods

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/dsfarm/dsfarm/internal/base/pace"
	"github.com/dsfarm/dsfarm/internal/spec/manifest"
	"github.com/dsfarm/dsfarm/internal/store/nodeinfo"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// lapseEvery is how often suspensions are compared with the wall clock, which a
// timer would not follow.
const lapseEvery = 250 * time.Millisecond

// Suspend replaces the list of suspensions. The pods that it covers are stopped, and
// keep their files. It does not block, and may be called before Run.
func (r *Runner) Suspend(all []nodeinfo.Suspension) {
	r.changeSuspensions(func() { r.suspensions = slices.Clone(all) })
	r.suspensionsChanged.Ring()
}

// Suspensions returns those that are in force.
func (r *Runner) Suspensions() []nodeinfo.Suspension {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.suspensions)
}

// changeSuspensions also drops those that have lapsed, and tells the pods.
func (r *Runner) changeSuspensions(change func()) {
	r.mu.Lock()
	was, now := slices.Clone(r.suspensions), time.Now()
	change()
	r.suspensions = slices.DeleteFunc(r.suspensions, func(s nodeinfo.Suspension) bool { return !now.Before(s.Until) })
	changed := !slices.Equal(was, r.suspensions)
	for id, p := range r.pods {
		if suspended := r.suspends(id); suspended != p.state.suspended {
			p.state.suspended = suspended
			p.changeGoal()
			p.watch.endIfStale(p.state)
			p.status = p.state.status()
		}
	}
	r.mu.Unlock()
	if changed {
		r.cfg.Changed()
	}
}

// suspends is called under mu.
func (r *Runner) suspends(id types.PodID) bool {
	return slices.ContainsFunc(r.suspensions, func(s nodeinfo.Suspension) bool { return s.Covers(id) })
}

func (r *Runner) endLapsedSuspensions(ctx context.Context) {
	for ctx.Err() == nil {
		if len(r.Suspensions()) == 0 {
			r.suspensionsChanged.Wait(ctx, time.Hour)
		} else if pace.Sleep(ctx, lapseEvery) == nil {
			r.changeSuspensions(func() {})
		}
	}
}

// Restart has a pod stopped and started, once for each order. The order is stored
// when it returns, so an agent that is killed neither loses nor repeats it.
func (r *Runner) Restart(id types.PodID, order nodeinfo.Mark) error {
	r.mu.Lock()
	p := r.pods[id]
	r.mu.Unlock()
	if p == nil {
		return errors.New("the node has no such pod")
	}
	var err error
	p.update(func() {
		switch state := p.state; {
		case state.RestartOrder == order:
		case state.Removing || state.Current == nil:
			err = errors.New("the pod is not installed")
		case state.suspended:
			err = errors.New("the pod is suspended")
		default:
			state.RestartOrder, state.Restarting = order, true
			p.changeGoal()
		}
	})
	return err
}

// halt stops the pod for a suspension or a restart.
func (p *pod) halt(ctx context.Context) error {
	if r := p.state.Current; r != nil && !r.shuttingDown() {
		p.update(func() { r.Halted = true })
	}
	if err := p.shutDown(ctx); err != nil {
		return err
	}
	p.update(func() { p.state.Restarting, p.state.stopped = false, true })
	return nil
}

// resume starts a halted release as it was, with the secrets that it had. So it needs
// neither Consul nor a download.
func (p *pod) resume(ctx, goal context.Context, halted *release) error {
	next := halted.resumedCopy()
	if err := p.replace(ctx, goal, next); err != nil || p.state.Current != next {
		return err
	}
	return p.finishLaunch(ctx, goal)
}

// resumeBeforeUpdate ends a restart without waiting for the wanted revision, whose download may
// take long. A suspension does wait, as the update may be the cure for what caused it.
func (p *pod) resumeBeforeUpdate(ctx, goal context.Context, wanted *manifest.Manifest) {
	r := p.state.Current
	if goal.Err() != nil || r == nil || !r.Halted || r.unresolved != nil || r.Manifest.Revision == wanted.Revision {
		return
	}
	if err := p.replace(ctx, goal, r.resumedCopy()); err != nil && goal.Err() == nil {
		p.log.WithError(p.hideIn(err)).Warn("cannot start the old revision again")
	}
}

func (r *release) resumedCopy() *release {
	next := r.unstartedCopy()
	next.Restarts = r.Restarts
	return next
}

// describeHalt adds what operators have ordered to a pod's status.
func (state *podState) describeHalt(s *Status) {
	if !state.Restarting {
		s.Restarted = state.RestartOrder
	}
	if !state.suspended || state.Removing {
		return
	}
	s.Suspended, s.Asks, s.Health, s.Message = true, "", nodeinfo.Unknown, "stopping for a suspension"
	if state.stopped {
		s.Message = nodeinfo.AllStopped
	} else if state.Failure != "" {
		s.Message += ": " + state.Failure
	}
}

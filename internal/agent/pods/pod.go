package pods

import (
	"context"
	"sync"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/dsfarm/dsfarm/internal/agent/secrets"
	"github.com/dsfarm/dsfarm/internal/base/pace"
	"github.com/dsfarm/dsfarm/internal/spec/manifest"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// pod brings one pod to what is wanted of it.
type pod struct {
	runner *Runner
	id     types.PodID
	home   home
	log    logrus.FieldLogger
	// dirty asks for state to be saved.
	dirty   pace.Bell
	secrets *secrets.Store

	// Guarded by runner.mu. Only run's goroutine sets state.Current and its Phase,
	// so it reads them freely.
	state  *podState
	status Status
	// abandon cancels the work toward what was wanted until now.
	abandon context.CancelFunc
	watch   secretWatch

	saving sync.Mutex
	saved  []byte

	// supervision is that of state.Current, or nil.
	supervision *supervision
}

func (r *Runner) newPod(state *podState) *pod {
	id := state.Wanted.ID
	p := &pod{
		runner: r, id: id, home: home(r.root.home(id)), log: r.cfg.Log.WithField("pod", id),
		dirty: pace.NewBell(), state: state, abandon: func() {}, secrets: secrets.NewStore(r.root.secretStore(id)),
	}
	r.pods[id], state.suspended = p, r.suspends(id)
	return p
}

// changeGoal is called, under runner.mu, when something else is wanted.
func (p *pod) changeGoal() {
	p.state.Failure, p.state.refused = "", false
	p.abandon()
}

// run returns when ctx ends or the pod is gone.
func (p *pod) run(ctx context.Context) {
	ctx, cancel := context.WithCancel(ctx)
	var helpers sync.WaitGroup
	helpers.Go(func() { p.keepSaved(ctx) })
	helpers.Go(func() { p.watchSecrets(ctx) })
	defer helpers.Wait()
	defer cancel()
	defer p.stopSupervising()

	p.endScript(ctx)
	// An update or a restart of a pod that has started does not wait for what it requires.
	started := p.state.Current.wasStarted()
	for gone := false; !gone && ctx.Err() == nil; {
		goal, abandon := context.WithCancel(ctx)
		var wanted *manifest.Manifest
		var removing, lost, suspended, restarting bool
		p.locked(func() {
			p.abandon = abandon
			wanted, removing, lost = p.state.Wanted.Manifest, p.state.Removing, p.state.lost
			suspended, restarting = p.state.suspended, p.state.Restarting
			p.state.stopped = p.state.stopped && suspended
		})
		switch {
		case (removing || suspended) && !p.awaitDependents(ctx, goal):
		case removing:
			started = false
			p.retry(goal, func() (err error) { gone, err = p.remove(ctx, goal); return err })
		case suspended:
			started = false
			p.retry(goal, func() error { return p.halt(ctx) })
			<-goal.Done()
		case restarting:
			p.retry(goal, func() error { return p.halt(ctx) })
			if started {
				p.resumeBeforeUpdate(ctx, goal, wanted)
			}
		case lost:
			<-goal.Done()
		case started || p.awaitRequired(goal, wanted):
			started = true
			p.retry(goal, func() error { return p.converge(ctx, goal, wanted) })
			<-goal.Done()
		}
		abandon()
	}
}

// retry reports each failure of attempt, until it succeeds or goal ends.
func (p *pod) retry(goal context.Context, attempt func() error) {
	for retry := (pace.Backoff{Min: 500 * time.Millisecond}); ; {
		err := attempt()
		if err == nil || goal.Err() != nil {
			return
		}
		err = p.hideIn(err)
		p.log.WithError(err).Warn("cannot change the pod; will try again")
		p.setFailure(goal, err.Error())
		if retry.Wait(goal) != nil {
			return
		}
	}
}

func (p *pod) setFailure(goal context.Context, why string) {
	p.update(func() {
		// Output that differs at each attempt is not news.
		if goal.Err() == nil && withoutOutput(why) != withoutOutput(p.state.Failure) {
			p.state.Failure = why
		}
	})
}

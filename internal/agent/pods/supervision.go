package pods

import (
	"context"
	"sync"

	"github.com/dsfarm/dsfarm/internal/base/pace"
)

// supervision is the goroutines that look after one release.
type supervision struct {
	cancel  context.CancelFunc
	workers sync.WaitGroup
	// started is closed once init has succeeded, and every other process has been tried.
	started chan struct{}
}

// supervise runs a release's init, then keeps its other processes running and checks
// its health. Unless init is still to succeed, it returns once those have been tried.
func (p *pod) supervise(ctx context.Context, r *release) {
	ctx, cancel := context.WithCancel(ctx)
	s := &supervision{cancel: cancel, started: make(chan struct{})}
	p.supervision = s
	start := func() {
		if !p.runInit(ctx, r) {
			return
		}
		supervisors := p.startSupervisors(ctx, r, r.daemons(), &s.workers)
		if r.Manifest.Status.HasCheck() {
			s.workers.Go(func() { p.keepChecking(ctx, r, supervisors) })
		}
		close(s.started)
	}
	if r.pendingInit() == "" {
		start()
	} else {
		s.workers.Go(start)
	}
}

// runInit reports whether each step has succeeded. It waits for as long as one is retried.
func (p *pod) runInit(ctx context.Context, r *release) bool {
	for _, step := range r.initSteps() {
		var workers sync.WaitGroup
		p.startSupervisors(ctx, r, step, &workers)
		workers.Wait()
		for _, pr := range step {
			if pr.State != finished {
				return false
			}
		}
	}
	return ctx.Err() == nil
}

// startSupervisors returns once every process that had never been started has been tried.
func (p *pod) startSupervisors(ctx context.Context, r *release, processes []*process, workers *sync.WaitGroup) (all []*supervisor) {
	var tried sync.WaitGroup
	for _, pr := range processes {
		s := &supervisor{pod: p, release: r, process: pr, backoff: pace.Backoff{Min: minRestartDelay, Max: maxRestartDelay}, orders: make(chan restartOrder, 1)}
		all = append(all, s)
		tried.Add(1)
		workers.Go(func() { s.run(ctx, tried.Done) })
	}
	tried.Wait()
	return all
}

func (s *supervision) hasStarted() bool {
	select {
	case <-s.started:
		return true
	default:
		return false
	}
}

func (p *pod) stopSupervising() {
	if s := p.supervision; s != nil {
		s.cancel()
		s.workers.Wait()
		p.supervision = nil
	}
}

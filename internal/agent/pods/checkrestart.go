package pods

import (
	"context"
	"sync"

	"github.com/dsfarm/dsfarm/internal/agent/proc"
	"github.com/dsfarm/dsfarm/internal/spec/manifest"
)

// A restartOrder asks a supervisor to stop its process, which then starts again as after any exit.
type restartOrder struct {
	process proc.ID
	// why follows the process's name in the pod's health.
	why string
	// counted is set in all but one of a pod's orders, since they make one restart together.
	counted bool
}

// orderRestart asks for a restart of each process that runs and may be started again.
// It is called under runner.mu.
func orderRestart(supervisors []*supervisor, why string) {
	counted := false
	for _, s := range supervisors {
		if !s.State.runs() || s.release.launchable(s.Launchable).RestartPolicy == manifest.RestartNever {
			continue
		}
		select {
		case s.orders <- restartOrder{s.ID, why, counted}:
			counted = true
		default: // It has yet to carry out the last one.
		}
	}
}

// obeyOrders stops the present process if that is ordered. The result waits for such a stop
// to end, and returns the order, which is zero if there was none. It may be called repeatedly.
func (s *supervisor) obeyOrders(ctx context.Context) (finish func() restartOrder) {
	listening, cancel := context.WithCancel(ctx)
	var obeyed restartOrder
	var listener sync.WaitGroup
	listener.Go(func() {
		var order restartOrder
		for order.process != s.ID {
			select {
			case order = <-s.orders:
			case <-listening.Done():
				return
			}
		}
		obeyed = order
		runner, l := s.pod.runner, s.release.launchable(s.Launchable)
		// It fails only with ctx, and the supervisor then ends too.
		_ = runner.drivers.of(l).Stop(ctx, runner.root.driverProcess(s.release, s.process), stopGrace(s.release.Manifest.Manifest, l))
	})
	return func() restartOrder {
		cancel()
		listener.Wait()
		return obeyed
	}
}

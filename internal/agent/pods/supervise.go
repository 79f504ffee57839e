package pods

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/dsfarm/dsfarm/internal/agent/podlog"
	"github.com/dsfarm/dsfarm/internal/agent/pods/driver"
	"github.com/dsfarm/dsfarm/internal/agent/proc"
	"github.com/dsfarm/dsfarm/internal/base/pace"
)

const (
	minRestartDelay = 200 * time.Millisecond
	maxRestartDelay = 30 * time.Second
)

// supervisor keeps one process running.
type supervisor struct {
	pod     *pod
	release *release
	*process
	output  *podlog.Stream
	backoff pace.Backoff
	orders  chan restartOrder
	// obeyed is the order that ended the last process, or zero.
	obeyed restartOrder
	// trusted is set if the last process had proved itself, so that the next need not wait.
	trusted bool
}

func (s *supervisor) run(ctx context.Context, tried func()) {
	defer func() {
		if s.output != nil {
			s.output.Close()
		}
	}()
	if s.State == unstarted {
		// A state that was put back from a backup knows nothing of what runs now.
		swept := s.swept
		s.swept = false
		if swept && ctx.Err() == nil || s.killStrays(ctx) == nil {
			s.start(ctx)
		}
	} else if err := s.openOutput(); err != nil {
		s.pod.log.WithError(err).Warn("cannot open the output of an adopted process")
	}
	tried()
	// What an exit left behind while no agent ran.
	if !s.State.runs() && s.killLeftovers(ctx, false) != nil {
		return
	}
	for s.State != finished && s.State != failed {
		if s.State.runs() {
			if s.await(ctx) != nil {
				return
			}
		} else if s.killStrays(ctx) == nil && s.pause(ctx) == nil {
			s.start(ctx)
		} else {
			return
		}
	}
}

func (s *supervisor) pause(ctx context.Context) error {
	if s.trusted {
		s.trusted = false
		return ctx.Err()
	}
	return s.backoff.Wait(ctx)
}

func (s *supervisor) openOutput() (err error) {
	if s.output == nil {
		s.output, err = s.pod.runner.logs.Open(s.pod.id, s.Name, s.release.User.UID)
	}
	return err
}

func (s *supervisor) start(ctx context.Context) {
	p, r := s.pod, s.release
	d, l := p.driverFor(r, r.launchable(s.Launchable))
	isRestart := s.State == exited && !s.obeyed.counted
	err := errors.Join(r.unresolved, s.openOutput())
	if err == nil {
		s.output.Mark()
		memoryKills := p.runner.cgroups.MemoryKills(p.id, l.ID)
		admit := func(id proc.ID) error {
			p.locked(func() {
				s.ID, s.Started, s.State, s.MemoryKills = id, time.Now(), settling, memoryKills
				if isRestart {
					r.Restarts++
				}
			})
			return p.save()
		}
		_, err = d.Start(ctx, l, driver.Job{
			Name: s.Name, Command: p.processCommand(r, s.process), Output: s.output.Pipe,
			Cgroup: p.runner.cgroups.Slot(r.Manifest.Manifest, l.Launchable), Admit: admit,
		})
		if err != nil {
			err = errors.New(withOutput(err.Error(), p.excerpt(s.output.Tail(tailBytes), r)))
		}
	}
	// A start that was cut short is no failure, and is made again by whoever supervises next.
	if err != nil && ctx.Err() == nil {
		err = p.hideIn(err)
		p.log.WithError(err).WithField("process", s.Name).Warn("cannot start a process")
		p.update(func() { r.noteExit(s.process, "cannot start: "+err.Error(), false, 0) })
	}
}

// await follows the process to its end, and kills what it leaves behind.
func (s *supervisor) await(ctx context.Context) error {
	p, r := s.pod, s.release
	finishOrder := s.obeyOrders(ctx)
	defer finishOrder()
	if s.State == settling {
		// An adopted process's start is on the wall clock, which may have been set back.
		probation, cancel := context.WithTimeout(ctx, s.Streak.probation()-max(0, time.Since(s.Started)))
		survived := s.ID.Wait(probation) != nil && ctx.Err() == nil
		cancel()
		if survived {
			p.update(func() { s.State = steady })
		}
	}
	if err := s.ID.Wait(ctx); err != nil {
		return err
	}
	uptime, wasSteady := time.Since(s.Started), s.State == steady
	s.obeyed = finishOrder()
	if err := s.killLeftovers(ctx, true); err != nil {
		return err
	}
	exit := s.ID.Reap()
	how := cmp.Or(s.obeyed.why, r.describeExit(s.process, exit, p.runner.cgroups))
	p.log.WithField("process", s.Name).Warnf("a process %s", how)
	if s.output != nil {
		how = withOutput(how, p.excerpt(s.output.Tail(tailBytes), r))
	}
	p.update(func() { r.noteExit(s.process, how, exit.Success(), uptime) })
	if s.Streak.Exits == 1 {
		s.backoff.Reset()
		s.trusted = wasSteady
	}
	return nil
}

// killLeftovers ends whatever an ended process left running.
func (s *supervisor) killLeftovers(ctx context.Context, justEnded bool) error {
	runner := s.pod.runner
	ended := runner.root.driverProcess(s.release, s.process)
	ended.JustEnded = justEnded
	return runner.drivers.of(s.release.launchable(s.Launchable)).Stop(ctx, ended, 0)
}

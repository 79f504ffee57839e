package pods

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/dsfarm/dsfarm/internal/agent/pods/driver"
	"github.com/dsfarm/dsfarm/internal/agent/proc"
	"github.com/dsfarm/dsfarm/internal/spec/manifest"
)

// unknownGrace is the time from TERM to KILL for processes whose manifest is lost.
const unknownGrace = time.Minute

// killTimeout is how long a killed process is waited for.
const killTimeout = 5 * time.Second

// stopGrace is the time from TERM to KILL. Of the manifest's two settings, one
// that differs from its default wins, the launchable's first.
func stopGrace(m *manifest.Manifest, l *manifest.Launchable) time.Duration {
	if l.RestartTimeout == time.Minute && m.TerminationGracePeriod != time.Hour {
		return m.TerminationGracePeriod
	}
	return l.RestartTimeout
}

// driverProcess returns p as a driver takes it.
func (root rootDir) driverProcess(r *release, p *process) driver.Process {
	id := r.Manifest.ID
	return driver.Process{
		Home: root.home(id), Name: p.Name, ID: p.ID, StopSignal: r.launchable(p.Launchable).StopSignal,
		Traits: proc.Traits{Env: "POD_HOME=" + root.home(id), Output: root.logs().Pipe(id, p.Name)},
	}
}

// stopProcesses stops all of an unsupervised release's processes at once, and
// then its strays, which get what is left of the longest grace period.
func (root rootDir) stopProcesses(ctx context.Context, all drivers, r *release, maxGrace time.Duration) error {
	var stops sync.WaitGroup
	errs := make([]error, len(r.Processes))
	began, longest := time.Now(), time.Duration(0)
	for i, p := range r.Processes {
		l := r.launchable(p.Launchable)
		grace := min(stopGrace(r.Manifest.Manifest, l), maxGrace)
		longest = max(longest, grace)
		stops.Go(func() {
			errs[i] = all.of(l).Stop(ctx, root.driverProcess(r, p), grace)
			p.ID.Reap()
		})
	}
	stops.Wait()
	return errors.Join(errors.Join(errs...), root.stopStrays(ctx, r.Manifest.ID, longest-time.Since(began)))
}

// kill ends a process, if it runs, together with its group.
func kill(ctx context.Context, id proc.ID) error {
	defer id.Reap()
	if !id.Alive() {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, killTimeout)
	defer cancel()
	return id.Stop(ctx, 0)
}

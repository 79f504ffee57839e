package pods

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/dsfarm/dsfarm/internal/agent/proc"
	"github.com/dsfarm/dsfarm/internal/spec/manifest"
)

// stopGrace is the time from TERM to KILL. Of the manifest's two settings, one
// that differs from its default wins, the launchable's first.
func stopGrace(m *manifest.Manifest, l *manifest.Launchable) time.Duration {
	if l.RestartTimeout == time.Minute && m.TerminationGracePeriod != time.Hour {
		return m.TerminationGracePeriod
	}
	return l.RestartTimeout
}

func (root rootDir) traits(r *release, stream string) proc.Traits {
	id := r.Manifest.ID
	return proc.Traits{Env: "POD_HOME=" + root.home(id), Output: root.logs().Pipe(id, stream)}
}

// stopProcesses stops all of an unsupervised release's processes at once.
func (root rootDir) stopProcesses(ctx context.Context, r *release, maxGrace time.Duration) error {
	var stops sync.WaitGroup
	errs := make([]error, len(r.Processes))
	for i, p := range r.Processes {
		stops.Go(func() {
			if p.ID.OwnsGroup(root.traits(r, p.Name)) {
				errs[i] = p.ID.Stop(ctx, min(stopGrace(r.Manifest.Manifest, r.launchable(p.Launchable)), maxGrace))
				p.ID.Reap()
			}
		})
	}
	stops.Wait()
	return errors.Join(errs...)
}

// kill ends a process, if it runs, together with its group.
func kill(ctx context.Context, id proc.ID) error {
	defer id.Reap()
	if !id.Alive() {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	return id.Stop(ctx, 0)
}

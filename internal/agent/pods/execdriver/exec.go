// Package execdriver runs exec launchables: one command that is already on the host.
package execdriver

import (
	"context"
	"time"

	"github.com/dsfarm/dsfarm/internal/agent/pods/driver"
	"github.com/dsfarm/dsfarm/internal/agent/proc"
	"github.com/dsfarm/dsfarm/internal/spec/manifest"
	"github.com/dsfarm/dsfarm/internal/store/nodeinfo"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// Driver is a driver.Driver. It keeps no files.
type Driver struct{}

func (Driver) Features() ([]types.Feature, error) {
	return []types.Feature{nodeinfo.FeatureExec}, nil
}

func (Driver) RunsAs(_ context.Context, l driver.Launchable) (driver.Account, string, error) {
	return l.User, "", nil
}

func (Driver) Prepare(_ context.Context, l driver.Launchable) (driver.Prepared, error) {
	return driver.Prepared{Programs: []driver.Program{{Name: l.ID}}}, nil
}

func (Driver) Activate(driver.Launchable) error { return nil }

func (Driver) Command(l driver.Launchable, _ string) proc.Command {
	return l.HostProgram(l.Home, l.Command[0], l.Command)
}

func (Driver) Script(l driver.Launchable, hook driver.Hook) (proc.Command, bool) {
	args, _ := l.Asked(hook)
	return l.HostCommand(l.Home, args), args != nil
}

func (Driver) Start(_ context.Context, _ driver.Launchable, job driver.Job) (proc.ID, error) {
	return job.StartOnHost()
}

func (Driver) Signal(p driver.Process, signal manifest.Signal) error { return p.SignalLeader(signal) }

func (Driver) Stop(ctx context.Context, p driver.Process, grace time.Duration) error {
	return p.StopGroup(ctx, grace)
}

func (Driver) Prune(context.Context, string, []driver.Launchable) error { return nil }

func (Driver) Forget(context.Context, string) error { return nil }

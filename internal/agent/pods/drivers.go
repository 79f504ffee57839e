package pods

import (
	"slices"

	"github.com/dsfarm/dsfarm/internal/agent/pods/driver"
	"github.com/dsfarm/dsfarm/internal/agent/pods/execdriver"
	"github.com/dsfarm/dsfarm/internal/agent/pods/hoistdriver"
	"github.com/dsfarm/dsfarm/internal/spec/manifest"
)

// drivers holds the driver of each launchable type.
type drivers map[manifest.Type]driver.Driver

// newDrivers is the one place that knows which types there are.
func newDrivers(cfg Config) drivers {
	return drivers{
		manifest.Exec:  execdriver.Driver{},
		manifest.Hoist: hoistdriver.Driver{ArtifactBytes: cfg.ArtifactBytes},
	}
}

// of returns l's driver. Every launchable of a release has one.
func (all drivers) of(l *manifest.Launchable) driver.Driver { return all[l.Type] }

// cover reports whether each of m's launchables has a driver.
func (all drivers) cover(m *manifest.Manifest) bool {
	return !slices.ContainsFunc(m.Launchables, func(l manifest.Launchable) bool { return all.of(&l) == nil })
}

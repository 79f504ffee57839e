package pods

import (
	"slices"

	"github.com/dsfarm/dsfarm/internal/agent/image"
	"github.com/dsfarm/dsfarm/internal/agent/pods/driver"
	"github.com/dsfarm/dsfarm/internal/agent/pods/execdriver"
	"github.com/dsfarm/dsfarm/internal/agent/pods/hoistdriver"
	"github.com/dsfarm/dsfarm/internal/agent/pods/ocidriver"
	"github.com/dsfarm/dsfarm/internal/spec/manifest"
)

// drivers holds the driver of each launchable type.
type drivers map[manifest.Type]driver.Driver

// newDrivers is the one place that knows which types there are.
func newDrivers(cfg Config, root rootDir) drivers {
	containers := &ocidriver.Driver{
		Dir: root.path("containers"), Runtime: cfg.OCIRuntime, Log: cfg.Log,
		Images: image.New(image.Config{Dir: root.path("images"), MaxBytes: cfg.ArtifactBytes, Registry: cfg.Registry}),
	}
	return drivers{
		manifest.OCI:    containers,
		manifest.Docker: containers,
		manifest.Exec:   execdriver.Driver{},
		manifest.Hoist:  hoistdriver.Driver{ArtifactBytes: cfg.ArtifactBytes},
	}
}

// each returns every driver once.
func (all drivers) each() (distinct []driver.Driver) {
	for _, d := range all {
		if !slices.Contains(distinct, d) {
			distinct = append(distinct, d)
		}
	}
	return distinct
}

// of returns l's driver. Every launchable of a release has one.
func (all drivers) of(l *manifest.Launchable) driver.Driver { return all[l.Type] }

// cover reports whether each of m's launchables has a driver.
func (all drivers) cover(m *manifest.Manifest) bool {
	return !slices.ContainsFunc(m.Launchables, func(l manifest.Launchable) bool { return all.of(&l) == nil })
}

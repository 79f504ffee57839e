// Package farm is the long-lived daemon: it joins the other farms, takes its
// share of the sets, and runs one child for each, which plans and commits.
package farm

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/dsfarm/dsfarm/internal/base/metrics"
	"github.com/dsfarm/dsfarm/internal/base/pace"
	"github.com/dsfarm/dsfarm/internal/consul"
	"github.com/dsfarm/dsfarm/internal/farm/pager"
	"github.com/dsfarm/dsfarm/internal/fleet"
	"github.com/dsfarm/dsfarm/internal/plan"
	"github.com/dsfarm/dsfarm/internal/spec/farmconfig"
	"github.com/dsfarm/dsfarm/internal/store/cluster"
	"github.com/dsfarm/dsfarm/internal/view"
)

// Config describes one farm.
type Config struct {
	// Name identifies the farm in statuses, alerts and its session's name.
	Name    string
	Version string
	Consul  consul.Config
	Limits  Limits
	// File is farm.yaml as it was at the start. Reloads, if not nil, brings each later reading.
	File    farmconfig.Config
	Reloads <-chan farmconfig.Config
	// Profiling adds Go's profiles to the farm's pages.
	Profiling bool
	Log       logrus.FieldLogger
	Metrics   *metrics.Registry

	// Timing is for tests. Zero fields take their defaults.
	Timing Timing
}

// Timing holds the waits that are too long for a test to sit through.
type Timing struct {
	// Outage is how long Consul must fail before a page, and between pages.
	Outage time.Duration
	// Probation is how long a new farm must last before it is handed sets.
	Probation time.Duration
}

func (t Timing) withDefaults() Timing {
	if t.Outage == 0 {
		t.Outage = time.Minute
	}
	if t.Probation == 0 {
		t.Probation = 30 * time.Second
	}
	return t
}

// Farm serves sets until its context ends.
type Farm struct {
	cfg      Config
	log      logrus.FieldLogger
	client   *consul.Client
	view     *view.View
	meters   *meters
	courier  *pager.Courier
	bulk     *writers
	overlaps *overlaps
	// alone is closed if no other farm has used the same Consul agent lately.
	alone chan struct{}
	// planning has a place for each core. More heavy plans at once would be no
	// sooner done, and each holds megabytes.
	planning chan struct{}

	// term is nil between sessions.
	term     atomic.Pointer[term]
	cluster  atomic.Pointer[cluster.ID]
	file     atomic.Pointer[farmconfig.Config]
	troubles troubles
}

// New checks the configuration and returns a farm that has not begun.
func New(cfg Config) (*Farm, error) {
	cfg.Timing = cfg.Timing.withDefaults()
	f := &Farm{cfg: cfg, log: cfg.Log, meters: newMeters(cfg.Metrics), alone: make(chan struct{})}
	cfg.Consul.Observe = f.meters.call
	var err error
	if f.client, err = consul.New(cfg.Consul); err != nil {
		return nil, err
	}
	f.planning = make(chan struct{}, runtime.GOMAXPROCS(0))
	f.bulk = newWriters(f.client, cfg.Limits)
	f.overlaps = newOverlaps(plan.FindOverlap, func(sets pair, found plan.Overlap) {
		if t := f.term.Load(); t != nil {
			t.routeOverlap(sets, found)
		}
	})
	f.view = view.New(view.Config{Client: f.client, Log: f.log, Limits: cfg.Limits.Limits, Alone: f.alone, Changed: func(state *fleet.State, changes fleet.Changes) {
		f.meters.nodes.Update(int64(state.NodeCount()))
		f.overlaps.forget(changes.Sets)
		if t := f.term.Load(); t != nil {
			t.route(state, changes)
		}
	}})
	f.addCensuses()
	f.file.Store(&cfg.File)
	f.courier = pager.New(pager.Config{View: f.view, Client: f.client, Log: f.log, Metrics: cfg.Metrics}, cfg.File)
	return f, nil
}

// View returns the farm's picture of the fleet.
func (f *Farm) View() *view.View { return f.view }

// Client returns the farm's Consul client.
func (f *Farm) Client() *consul.Client { return f.client }

// Ready returns nil if the farm can serve sets, or else why not.
func (f *Farm) Ready() error {
	loaded, fault := f.view.Health()
	switch {
	case fault.Err != nil:
		return fault.Err
	case !loaded:
		return errors.New("still reading Consul")
	}
	if trouble := f.troubles.of(sessionTrouble); trouble != nil {
		return trouble
	}
	if f.term.Load() == nil {
		return errors.New("has no Consul session yet")
	}
	return nil
}

// Run serves until ctx ends, then releases every lock and returns nil. It
// returns an error only if the store's format is newer than it knows.
func (f *Farm) Run(ctx context.Context) error {
	defer f.client.Close()
	var group sync.WaitGroup
	defer group.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	group.Go(func() { f.view.Run(ctx) })
	group.Go(func() { f.keepTrace(ctx) })
	group.Go(func() { f.watchOutages(ctx) })
	group.Go(func() { f.overlaps.run(ctx) })
	group.Go(func() { f.courier.Mend(ctx) })
	group.Go(func() { f.followReloads(ctx) })

	retry := pace.Backoff{Min: 100 * time.Millisecond, Max: 5 * time.Second}
	for first := true; ; first = false {
		began := time.Now()
		err := f.serveTerm(ctx, first)
		switch {
		case ctx.Err() != nil:
			return nil
		case errors.Is(err, cluster.ErrNewerFormat):
			return fmt.Errorf("refusing to serve: %w", err)
		}
		if f.troubles.note(sessionTrouble, err) {
			f.log.WithError(err).Warn("not serving any set; trying again")
		}
		if time.Since(began) > time.Minute {
			retry.Reset()
		}
		_ = retry.Wait(ctx)
	}
}

package agent

import (
	"context"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/dsfarm/dsfarm/internal/agent/host"
	"github.com/dsfarm/dsfarm/internal/base/pace"
	"github.com/dsfarm/dsfarm/internal/store/nodeinfo"
)

const (
	diskEvery  = 2 * time.Second
	factsEvery = time.Minute
)

// machine keeps the node's facts and conditions current, whether or not Consul answers.
type machine struct {
	cfg Config

	mu         sync.Mutex
	facts      host.Facts
	conditions host.Conditions
	obstacle   host.Obstacle
}

func newMachine(ctx context.Context, cfg Config, last []nodeinfo.Condition) *machine {
	m := &machine{cfg: cfg, conditions: host.Conditions{List: last}}
	m.readFacts(ctx)
	m.readDisk(ctx)
	return m
}

func (m *machine) run(ctx context.Context, changed func()) {
	factsAt := time.Now()
	for pace.Sleep(ctx, diskEvery) == nil {
		if m.readDisk(ctx) {
			changed()
		}
		if time.Since(factsAt) >= factsEvery {
			factsAt = time.Now()
			if m.readFacts(ctx) {
				changed()
			}
		}
	}
}

func (m *machine) readFacts(ctx context.Context) (changed bool) {
	facts := host.ReadFacts(ctx, m.cfg.Capacity)
	if address := m.cfg.address(); address.IsValid() {
		facts.Address = address.String()
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, warning := range facts.Warnings {
		if !slices.Contains(m.facts.Warnings, warning) {
			m.cfg.Log.WithField("node", m.cfg.Node).Warn(warning)
		}
	}
	changed, m.facts = !reflect.DeepEqual(facts, m.facts), facts
	return changed
}

func (m *machine) readDisk(ctx context.Context) (changed bool) {
	disk := host.ReadDisk(ctx, m.cfg.Root)
	m.mu.Lock()
	defer m.mu.Unlock()
	was := m.conditions.List
	m.conditions = m.conditions.Next(m.cfg.Thresholds, disk, m.obstacle, time.Now())
	return !slices.Equal(was, m.conditions.List)
}

// setObstacle says what keeps the node from being ready, from the next look on.
func (m *machine) setObstacle(obstacle host.Obstacle) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.obstacle = obstacle
}

func (m *machine) current() (host.Facts, []nodeinfo.Condition) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.facts, m.conditions.List
}

package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/dsfarm/dsfarm/internal/agent"
	"github.com/dsfarm/dsfarm/internal/agent/host"
	"github.com/dsfarm/dsfarm/internal/agent/pods"
	"github.com/dsfarm/dsfarm/internal/base/pace"
	"github.com/dsfarm/dsfarm/internal/consul"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/internal/store/status"
	"github.com/dsfarm/dsfarm/pkg/types"
)

const (
	joinsPerSecond = 200
	// rootsIn is in memory. Real agents have a disk each, and do not sync Consul's.
	rootsIn = "/dev/shm"
)

// liveNode is a node whose agent runs in this process, with a client of its own.
type liveNode struct {
	*node
	runner *standIn
	// meter is nil unless the node's requests are counted.
	meter *meter
}

// startAgents runs an agent for each node until the stage ends, and returns once all are alive.
func (r *rig) startAgents(ctx context.Context, nodes []*liveNode) error {
	// The agents' client would read a real cluster's settings.
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "CONSUL_") {
			_ = os.Unsetenv(name) // It cannot fail on Linux.
		}
	}
	roots, err := os.MkdirTemp(rootsIn, "dsfarm-bench-")
	if err != nil {
		return err
	}
	output, err := os.Create(r.stage.logPath("agents"))
	var running sync.WaitGroup
	r.stage.cleanups = append(r.stage.cleanups, running.Wait, func() { _, _ = output.Close(), os.RemoveAll(roots) })
	if err != nil {
		return err
	}
	log := logrus.New()
	log.Out, log.Level = output, logrus.WarnLevel

	r.say("starting %s agents", commas(len(nodes)))
	for _, n := range nodes {
		cfg := agent.Config{
			Node: n.name, Root: filepath.Join(roots, string(n.name)), Consul: consul.Config{Address: r.server.Addr()},
			Address: netip.MustParseAddr("127.0.0.1"), Labels: maps.Clone(n.labels), Thresholds: host.DefaultThresholds(), Version: "dev", Log: log,
		}
		if n.meter != nil {
			cfg.Consul.Address = n.meter.address
		}
		n.runner = &standIn{pods: map[types.PodID]pods.Status{}}
		running.Go(func() {
			err := agent.RunWith(ctx, cfg, func(cfg pods.Config) (*standIn, error) {
				n.runner.changed = cfg.Changed
				return n.runner, os.Mkdir(cfg.Root, 0o700)
			})
			r.stage.abort(errors.Join(fmt.Errorf("the agent of %s ended", n.name), err))
		})
		if err := pace.Sleep(ctx, time.Second/joinsPerSecond); err != nil {
			return err
		}
	}
	return until(ctx, "the agents", func(ctx context.Context) error {
		locks, err := r.locks(ctx)
		if err == nil && len(locks) < len(nodes) {
			_ = pace.Sleep(ctx, time.Second) // The list is long.
			return fmt.Errorf("%d of %d are alive", len(locks), len(nodes))
		}
		return err
	})
}

// locks returns when each node's alive key was made. A node is down once that key
// goes, and one that comes back has a new index.
func (r *rig) locks(ctx context.Context) (map[string]kv.Index, error) {
	entries, _, err := r.store.list(ctx, string(keys.Alives), 0)
	made := map[string]kv.Index{}
	for _, entry := range entries {
		if entry.Session != "" {
			made[entry.Key] = entry.CreateIndex
		}
	}
	return made, err
}

// lapsed counts the locks of before that have not been held throughout.
func lapsed(before, after map[string]kv.Index) (count int) {
	for key, made := range before {
		if after[key] != made {
			count++
		}
	}
	return count
}

// deploy applies a set, and returns once the farm and the nodes agree that all run it.
func (r *rig) deploy(ctx context.Context, s plainSet, nodes []*liveNode) error {
	if err := r.store.write(ctx, s.apply); err != nil {
		return err
	}
	err := r.store.await(ctx, keys.Status(s.ref), func(entry kv.Entry) bool {
		st := decodeStatus(entry)
		return st.Revision == s.manifest.Revision && st.State == status.Converged && st.Available == len(nodes)
	})
	if err != nil {
		return fmt.Errorf("%w\nthe agents' log ends:\n%s", err, r.stage.logTail("agents"))
	}
	for _, n := range nodes {
		if !n.runner.runs(s) {
			return fmt.Errorf("%s is converged, and %s does not run it", s.ref, n.name)
		}
	}
	return nil
}

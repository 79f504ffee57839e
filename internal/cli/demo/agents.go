package demo

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"sync"
	"time"

	"github.com/dsfarm/dsfarm/internal/agent"
	"github.com/dsfarm/dsfarm/internal/agent/pods"
	"github.com/dsfarm/dsfarm/internal/consul"
	"github.com/dsfarm/dsfarm/pkg/labels"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// stopTimeout bounds the wait for pods at the end of the demo.
const stopTimeout = 10 * time.Second

// node is one of the example fleet, with its agent's --label values.
type node struct {
	name   types.NodeName
	labels labels.Set
}

var nodes = []node{
	{"web1", labels.Set{"role": "web", "az": "a"}},
	{"web2", labels.Set{"role": "web", "az": "b"}},
	{"web3", labels.Set{"role": "web", "az": "b"}},
	{"db1", labels.Set{"role": "db", "az": "a"}},
	{"spare1", labels.Set{"role": "spare", "az": "b"}},
}

func rootOf(dir string, name types.NodeName) string { return filepath.Join(dir, string(name)) }

// run runs the node's agent. It has no disk thresholds: a laptop that is nearly
// full should still show daemons.
func (n node) run(ctx context.Context, cfg Config, dir string, settings consul.Config) error {
	return agent.Run(ctx, agent.Config{
		Node: n.name, Root: rootOf(dir, n.name), Labels: n.labels,
		Consul: settings, Version: cfg.Version, Log: cfg.Log,
	})
}

// stopPods ends what the agents left running, as agents do.
func stopPods(ctx context.Context, dir string) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), stopTimeout)
	defer cancel()
	failures := make([]error, len(nodes))
	var group sync.WaitGroup
	for i, n := range nodes {
		group.Go(func() {
			if err := pods.StopAll(ctx, rootOf(dir, n.name)); err != nil {
				failures[i] = fmt.Errorf("stop the pods of %s: %w", n.name, err)
			}
		})
	}
	group.Wait()
	return errors.Join(failures...)
}

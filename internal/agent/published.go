package agent

import (
	"context"

	"github.com/dsfarm/dsfarm/internal/agent/pods"
	"github.com/dsfarm/dsfarm/internal/agent/selflabel"
	"github.com/dsfarm/dsfarm/internal/store/nodeinfo"
)

// readConsulLabels starts to follow the Consul agent, if the agent is to. If not, it
// forgets the last values, which nothing would keep true.
func (a *agent) readConsulLabels(ctx context.Context) {
	if a.cfg.ConsulLabelsEvery == 0 {
		a.consulLabels = selflabel.NewReader(selflabel.Known{})
		return
	}
	a.consulLabels = selflabel.NewReader(a.state.ConsulLabels)
	a.background.Go(func() {
		a.consulLabels.Run(ctx, a.client, a.cfg.ConsulLabelsEvery, func(changed bool, err error) {
			a.faults.note("read the node's labels from Consul", err)
			if changed {
				a.publishing.request()
			}
		})
	})
}

// publishedLabels also puts their values in the state, for the next run.
func (a *agent) publishedLabels(capacity nodeinfo.Capacity) (published *nodeinfo.Published, warnings []string) {
	a.state.ConsulLabels, warnings = a.consulLabels.Current()
	machine := selflabel.Machine{Arch: string(pods.Arch), AgentVersion: a.cfg.Version, Capacity: capacity}
	return selflabel.Publish(machine, a.state.ConsulLabels, a.cfg.ConsulLabelsEvery), warnings
}

package agent

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/dsfarm/dsfarm/internal/base/metrics"
	"github.com/dsfarm/dsfarm/internal/store/nodeinfo"
)

// ready returns nil if the agent holds its lock, follows its intents and reports, or else which it cannot do.
func (a *agent) ready() error {
	for _, d := range []*duty{a.locking, a.following, a.publishing} {
		if !d.done.Load() {
			return fmt.Errorf("cannot %s; the agent's log has the cause", d.name)
		}
	}
	return nil
}

// listen serves the agent's metrics and probes until ctx ends. A failure costs no pod its agent.
func (a *agent) listen(ctx context.Context) {
	mux := http.NewServeMux()
	a.metrics().Route(mux, a.ready)
	server := &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second, WriteTimeout: time.Minute, IdleTimeout: time.Minute}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	a.log.WithField("address", a.cfg.Listener.Addr().String()).Info("listening")
	if err := server.Serve(a.cfg.Listener); !errors.Is(err, http.ErrServerClosed) {
		a.log.WithError(err).Error("cannot serve the metrics and probes")
	}
}

// metrics returns the agent's metrics. docs/monitoring.md lists them, and their names are a promise.
func (a *agent) metrics() *metrics.Registry {
	r := metrics.New()
	r.Census("agent_info", "1, with the node's name and the agent's version.", func(tally metrics.Tally) {
		tally(1, metrics.Label{Name: "node", Value: string(a.cfg.Node)}, metrics.Label{Name: "version", Value: a.cfg.Version})
	})
	r.Census("agent_ready", "1 if the agent holds its lock, follows its intents and reports.", func(tally metrics.Tally) {
		tally(oneIf(a.ready() == nil))
	})
	r.Census("agent_pod_healthy", "1 if the pod is passing.", func(tally metrics.Tally) {
		for _, pod := range a.runner.Pods() {
			tally(oneIf(pod.Health == nodeinfo.Passing), metrics.Label{Name: "pod_id", Value: string(pod.ID)})
		}
	})
	r.Census("agent_pod_restarts", "Restarts of the pod's running revision.", func(tally metrics.Tally) {
		for _, pod := range a.runner.Pods() {
			tally(pod.Restarts, metrics.Label{Name: "pod_id", Value: string(pod.ID)})
		}
	})
	return r
}

func oneIf(is bool) int {
	if is {
		return 1
	}
	return 0
}

package farm

import (
	"context"
	"errors"

	gometrics "github.com/rcrowley/go-metrics"

	"github.com/dsfarm/dsfarm/internal/base/metrics"
	"github.com/dsfarm/dsfarm/internal/consul"
	"github.com/dsfarm/dsfarm/internal/plan"
	"github.com/dsfarm/dsfarm/internal/store/status"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// meters are the farm's metrics. docs/monitoring.md lists them, and their names are a
// promise.
type meters struct {
	registry *metrics.Registry

	reads, writes, failures, bytesRead      gometrics.Counter
	conflicts, passErrors, panics, sessions gometrics.Counter
	nodes, leader, ready, denied            gometrics.Gauge
	shards, watches, slowdown               gometrics.Gauge
	planTime, txnTime                       gometrics.Timer
}

func newMeters(r *metrics.Registry) *meters {
	return &meters{
		registry:   r,
		reads:      r.Counter("consul_reads_total", "Reads of Consul KV."),
		writes:     r.Counter("consul_transactions_total", "Transactions sent to Consul."),
		failures:   r.Counter("consul_errors_total", "Reads and transactions that Consul did not answer, or answered with an error."),
		bytesRead:  r.Counter("consul_read_bytes_total", "Bytes in Consul's replies."),
		conflicts:  r.Counter("rollbacks_total", "Transactions of a set that Consul rolled back."),
		passErrors: r.Counter("pass_errors_total", "Attempts to serve a set that ended in an error."),
		panics:     r.Counter("panics_total", "Panics caught while serving a set."),
		sessions:   r.Counter("sessions_total", "Consul sessions under which this farm has served."),
		nodes:      r.Gauge("nodes", "Nodes that have a labels key."),
		leader:     r.Gauge("leader", "1 if this farm delivers the alerts."),
		ready:      r.Gauge("ready", "1 if this farm has a session and a current view of Consul."),
		denied:     r.Gauge("permission_denied", "1 while Consul's ACLs refuse something that this farm needs."),
		shards:     r.Gauge("mirror_shards", "Pieces in which the farm reads Consul's trees."),
		watches:    r.Gauge("mirror_watched_shards", "Shards that have a blocking query of their own."),
		slowdown:   r.Gauge("consul_slowdown_percent", "How far the farm has slowed for Consul's sake: 100 is not at all."),
		planTime:   r.Timer("plan_seconds", "Time taken by one plan."),
		txnTime:    r.Timer("transaction_seconds", "Time taken by one transaction of a set."),
	}
}

func (m *meters) call(call consul.Call) {
	if call.Write {
		m.writes.Inc(1)
	} else {
		m.reads.Inc(1)
	}
	m.bytesRead.Inc(int64(call.BytesRead))
	if call.Err != nil && !errors.Is(call.Err, context.Canceled) {
		m.failures.Inc(1)
	}
}

func (m *meters) health(ready, denied bool) {
	m.ready.Update(flag(ready))
	m.denied.Update(flag(denied))
}

func (m *meters) load(shards, watched int, strain float64) {
	m.shards.Update(int64(shards))
	m.watches.Update(int64(watched))
	m.slowdown.Update(int64(100 * strain))
}

func flag(set bool) int64 {
	if set {
		return 1
	}
	return 0
}

func (m *meters) steps(action plan.Action) gometrics.Counter {
	return m.registry.Counter("steps_total", "Changes committed to pods.", metrics.Label{Name: "action", Value: string(action)})
}

func setLabel(ref types.SetRef) metrics.Label { return metrics.Label{Name: "set", Value: ref.String()} }

func (m *meters) status(ref types.SetRef, st status.Status) {
	set := setLabel(ref)
	m.restarts(ref).Inc(0)
	m.registry.Gauge("set_desired", "Pods that the set should have.", set).Update(int64(st.Desired))
	m.registry.Gauge("set_scheduled", "Pods that have an intent.", set).Update(int64(st.Scheduled))
	m.registry.Gauge("set_updated", "Pods whose intent is the current revision.", set).Update(int64(st.Updated))
	m.registry.Gauge("set_available", "Pods that are available.", set).Update(int64(st.Available))
	m.registry.Gauge("set_converged", "1 if the set's state is converged.", set).Update(flag(st.State == status.Converged))
}

func (m *meters) restarts(ref types.SetRef) gometrics.Counter {
	return m.registry.Counter("set_restarts_total", "Restarts that the set's pods have reported while this farm served it.", setLabel(ref))
}

func (m *meters) forget(ref types.SetRef) { m.registry.Forget(setLabel(ref)) }

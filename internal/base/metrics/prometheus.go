package metrics

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// Handler serves the registry, and the Go runtime's and the process's metrics, for Prometheus.
func (r *Registry) Handler() http.Handler {
	gatherer := prometheus.NewRegistry()
	gatherer.MustRegister(
		collector{r},
		collectors.NewGoCollector(),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
	)
	return promhttp.HandlerFor(gatherer, promhttp.HandlerOpts{})
}

type collector struct{ registry *Registry }

// Describe sends nothing, which tells Prometheus that series come and go.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(out chan<- prometheus.Metric) {
	c.registry.mu.Lock()
	censuses := c.registry.censuses
	c.registry.mu.Unlock()
	for _, census := range censuses {
		census.collect(out)
	}
	for _, s := range c.registry.all() {
		labels := make(prometheus.Labels, len(s.labels))
		for _, label := range s.labels {
			labels[label.Name] = label.Value
		}
		desc := prometheus.NewDesc(s.name, s.help, nil, labels)
		metric, err := s.read(desc)
		if err != nil {
			metric = prometheus.NewInvalidMetric(desc, err)
		}
		out <- metric
	}
}

func (s *series) read(desc *prometheus.Desc) (prometheus.Metric, error) {
	switch s.kind {
	case counterKind:
		return prometheus.NewConstMetric(desc, prometheus.CounterValue, float64(s.counter.Count()))
	case gaugeKind:
		return prometheus.NewConstMetric(desc, prometheus.GaugeValue, float64(s.gauge.Value()))
	default:
		count, total, quantiles := s.timer.histogram.summary()
		return prometheus.NewConstSummary(desc, count, total, quantiles)
	}
}

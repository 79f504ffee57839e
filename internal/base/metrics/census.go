package metrics

import (
	"github.com/prometheus/client_golang/prometheus"
)

// Tally takes one series of a census. Values with the same labels add up.
type Tally func(value int, labels ...Label)

type census struct {
	name, help string
	count      func(Tally)
}

// Census adds a gauge whose series count makes afresh at each scrape.
func (r *Registry) Census(name, help string, count func(Tally)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.censuses = append(r.censuses, census{name, help, count})
}

func (c census) collect(out chan<- prometheus.Metric) {
	counted := New()
	c.count(func(value int, labels ...Label) {
		gauge := counted.Gauge(c.name, c.help, labels...)
		gauge.Update(gauge.Value() + int64(value))
	})
	collector{counted}.Collect(out)
}

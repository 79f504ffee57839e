// Package metrics names and labels go-metrics instruments, and serves them for Prometheus.
package metrics

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"

	gometrics "github.com/rcrowley/go-metrics"
)

const namePrefix = "dsfarm_"

// Label tells one series of a metric from the others.
type Label struct{ Name, Value string }

// Registry holds a process's metrics. It is safe for concurrent use.
//
// Counter, Gauge and Timer return the series with that name and those labels,
// in any order, and create it on first use. They put "dsfarm_" before the name.
// Using one name for two kinds of metric is a bug, and panics.
type Registry struct {
	mu       sync.Mutex
	families map[string]*family
	censuses []census
}

type kind string

const (
	counterKind kind = "counter"
	gaugeKind   kind = "gauge"
	timerKind   kind = "timer"
)

type family struct {
	kind   kind
	help   string
	series map[string]*series // by seriesKey
}

// series never changes once made. Only the instrument of its kind is set.
type series struct {
	name, help string
	kind       kind
	labels     []Label

	counter gometrics.Counter
	gauge   gometrics.Gauge
	timer   *timer
}

// New returns an empty registry.
func New() *Registry { return &Registry{families: map[string]*family{}} }

// Counter returns a count that only rises. End its name with _total.
func (r *Registry) Counter(name, help string, labels ...Label) gometrics.Counter {
	return r.get(counterKind, name, help, labels).counter
}

// Gauge returns a value that rises and falls.
func (r *Registry) Gauge(name, help string, labels ...Label) gometrics.Gauge {
	return r.get(gaugeKind, name, help, labels).gauge
}

// Timer returns a summary of durations. End its name with _seconds.
// It keeps no rates: Prometheus derives those from the count.
func (r *Registry) Timer(name, help string, labels ...Label) gometrics.Timer {
	return r.get(timerKind, name, help, labels).timer
}

// Forget drops every series that has all the given labels. With none, it drops nothing.
// An instrument handed out earlier stays usable, but is no longer served.
func (r *Registry) Forget(labels ...Label) {
	if len(labels) == 0 {
		return
	}
	labels = normalize(labels)
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, f := range r.families {
		for key, s := range f.series {
			if s.hasAll(labels) {
				delete(f.series, key)
			}
		}
	}
}

func (r *Registry) get(k kind, name, help string, labels []Label) *series {
	labels = normalize(labels)
	key := seriesKey(labels)

	r.mu.Lock()
	defer r.mu.Unlock()
	f := r.families[name]
	if f == nil {
		f = &family{kind: k, help: help, series: map[string]*series{}}
		r.families[name] = f
	}
	if f.kind != k {
		panic(fmt.Sprintf("metric %s is a %s, and is used as a %s", name, f.kind, k))
	}
	if s := f.series[key]; s != nil {
		return s
	}
	s := &series{name: namePrefix + name, help: f.help, kind: k, labels: labels}
	switch k {
	case counterKind:
		s.counter = gometrics.NewCounter()
	case gaugeKind:
		s.gauge = gometrics.NewGauge()
	case timerKind:
		s.timer = newTimer()
	}
	f.series[key] = s
	return s
}

func (r *Registry) all() []*series {
	r.mu.Lock()
	defer r.mu.Unlock()
	var all []*series
	for _, f := range r.families {
		for _, s := range f.series {
			all = append(all, s)
		}
	}
	return all
}

func (s *series) hasAll(labels []Label) bool {
	for _, label := range labels {
		if !slices.Contains(s.labels, label) {
			return false
		}
	}
	return true
}

// normalize returns a sorted copy with values in valid UTF-8, as Prometheus demands.
func normalize(labels []Label) []Label {
	labels = slices.Clone(labels)
	for i := range labels {
		labels[i].Value = strings.ToValidUTF8(labels[i].Value, "\uFFFD")
	}
	slices.SortFunc(labels, func(a, b Label) int { return cmp.Compare(a.Name, b.Name) })
	return labels
}

// seriesKey joins normalized labels with a byte that valid UTF-8 never holds.
func seriesKey(labels []Label) string {
	var key strings.Builder
	for _, label := range labels {
		key.WriteString(label.Name + "\xff" + label.Value + "\xff")
	}
	return key.String()
}

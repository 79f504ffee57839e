package metrics

import (
	"sync"
	"time"

	gometrics "github.com/rcrowley/go-metrics"
)

// go-metrics' own defaults, which favour the last five minutes.
const (
	sampleSize  = 1028
	sampleDecay = 0.015
)

// timer is a go-metrics timer with a running total. The library's own Sum
// covers only the values still in its sample, so it can fall.
type timer struct {
	gometrics.Timer
	histogram *totalingHistogram
}

func newTimer() *timer {
	h := &totalingHistogram{Histogram: gometrics.NewHistogram(gometrics.NewExpDecaySample(sampleSize, sampleDecay))}
	// A real meter starts a goroutine that never ends.
	return &timer{Timer: gometrics.NewCustomTimer(h, gometrics.NilMeter{}), histogram: h}
}

// Snapshot replaces the embedded timer's, which panics without a real meter.
func (t *timer) Snapshot() gometrics.Timer {
	return gometrics.NewCustomTimer(t.histogram.Snapshot(), gometrics.NilMeter{})
}

type totalingHistogram struct {
	gometrics.Histogram

	mu      sync.Mutex
	seconds float64
}

func (h *totalingHistogram) Update(nanoseconds int64) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.Histogram.Update(nanoseconds)
	h.seconds += time.Duration(nanoseconds).Seconds()
}

// summary returns the count, total and quantiles of one moment, in seconds.
func (h *totalingHistogram) summary() (count uint64, total float64, quantiles map[float64]float64) {
	h.mu.Lock()
	snapshot, total := h.Snapshot(), h.seconds
	h.mu.Unlock()

	ranks := []float64{0.5, 0.9, 0.99}
	quantiles = make(map[float64]float64, len(ranks))
	for i, nanoseconds := range snapshot.Percentiles(ranks) {
		quantiles[ranks[i]] = nanoseconds / float64(time.Second)
	}
	return uint64(snapshot.Count()), total, quantiles
}

package consul

import (
	"math"
	"sync"
	"time"
)

const (
	// easyLatency is the most that a small request takes on a Consul with time to
	// spare, across a datacenter and with a slow disk.
	easyLatency = 100 * time.Millisecond
	maxStrain   = 10
	// latencyHalfLife is how fast a slow spell is forgotten when nothing is asked.
	latencyHalfLife = 5 * time.Second
)

// latency is a moving average of the time that single reads and transactions take.
type latency struct {
	mu      sync.Mutex
	average time.Duration
	at      time.Time
}

func (l *latency) observe(began time.Time) {
	now := time.Now()
	l.mu.Lock()
	defer l.mu.Unlock()
	average := l.decayed(now)
	l.average, l.at = average+(now.Sub(began)-average)/4, now
}

func (l *latency) decayed(now time.Time) time.Duration {
	return time.Duration(float64(l.average) * math.Exp2(-float64(now.Sub(l.at))/float64(latencyHalfLife)))
}

// Strain says how much to slow down for Consul's sake: 1 while it answers
// promptly, rising with its latency to at most 10.
func (c *Client) Strain() float64 {
	c.latency.mu.Lock()
	defer c.latency.mu.Unlock()
	return min(max(1, float64(c.latency.decayed(time.Now()))/float64(easyLatency)), maxStrain)
}

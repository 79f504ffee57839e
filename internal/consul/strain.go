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
	// halfLife is how fast a bad spell is forgotten when nothing is asked.
	halfLife = 5 * time.Second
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

func (l *latency) decayed(now time.Time) time.Duration { return faded(l.average, now.Sub(l.at)) }

// faded returns what is left of d after some time.
func faded(d, after time.Duration) time.Duration {
	return time.Duration(float64(d) * math.Exp2(-float64(after)/float64(halfLife)))
}

// Strain says how much to slow down for Consul's sake: 1 while it answers
// promptly, rising with its latency, or as it refuses requests, to at most 10.
func (c *Client) Strain() float64 {
	refusing := 1 + (maxStrain-1)*float64(c.throttle.gap())/float64(maxGap)
	c.latency.mu.Lock()
	defer c.latency.mu.Unlock()
	slow := float64(c.latency.decayed(time.Now())) / float64(easyLatency)
	return min(max(refusing, slow), maxStrain)
}

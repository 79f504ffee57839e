package mirror

import (
	"context"
	"sync"
	"time"

	"github.com/dsfarm/dsfarm/internal/base/pace"
	"github.com/dsfarm/dsfarm/internal/consul"
)

// pacerBurst is how much unused rate a pacer saves up.
const pacerBurst = 500 * time.Millisecond

// pacer spreads reads out to a rate in bytes a second. The size of a reply is
// known only once it has come, so each read pays afterwards, by resting.
type pacer struct {
	client *consul.Client
	rate   int

	mu        sync.Mutex
	paidUntil time.Time
}

func newPacer(client *consul.Client, rate int) *pacer {
	return &pacer{client: client, rate: max(1, rate)}
}

// cost is the time that some bytes are worth. It grows when Consul is slow.
func (p *pacer) cost(bytes int) time.Duration {
	return time.Duration(p.client.Strain() * float64(bytes) / float64(p.rate) * float64(time.Second))
}

// charge returns how long to rest after reading some bytes.
func (p *pacer) charge(bytes int) time.Duration {
	now := time.Now()
	p.mu.Lock()
	defer p.mu.Unlock()
	if earliest := now.Add(-pacerBurst); p.paidUntil.Before(earliest) {
		p.paidUntil = earliest
	}
	p.paidUntil = p.paidUntil.Add(p.cost(bytes))
	return max(0, p.paidUntil.Sub(now))
}

const (
	// bulkWrite is the size of a transaction that is likely to be one of many.
	bulkWrite = 16
	// lull is how long after one the tree is left unread, and maxFlood the longest
	// that a run of them can keep it so.
	lull     = 100 * time.Millisecond
	maxFlood = 2 * time.Second
)

// flooded needs Mirror.mu.
func (t *tree) flooded() bool { return time.Since(t.floodedAt) < lull }

// awaitLull puts off a read while we are writing much to the tree ourselves. The
// sink has those writes already, and reading them back would only slow the rest.
func (t *tree) awaitLull(ctx context.Context) {
	for end := time.Now().Add(maxFlood); time.Now().Before(end); {
		t.m.mu.Lock()
		flooded := t.flooded()
		t.m.mu.Unlock()
		if !flooded || pace.Sleep(ctx, lull) != nil {
			return
		}
	}
}

package farm

import (
	"cmp"
	"context"
	"time"

	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"github.com/dsfarm/dsfarm/internal/base/pace"
	"github.com/dsfarm/dsfarm/internal/consul"
	"github.com/dsfarm/dsfarm/internal/consul/mirror"
	"github.com/dsfarm/dsfarm/internal/store/kv"
)

// Limits cap a farm's load on Consul. Zero fields take their defaults.
type Limits struct {
	mirror.Limits
	// Writers is the most full transactions in flight.
	Writers int
	// WriteRate is the most pods changed a second.
	WriteRate int
}

// The default limits. Consul takes transactions no faster from more writers.
const (
	DefaultWriters   = 4
	DefaultWriteRate = 50_000
)

// strainPause is the wait before each full transaction, for each unit by which
// Consul is strained. At the worst it halves the rate of a Consul that takes a
// second to answer.
const strainPause = 100 * time.Millisecond

// writers paces the full transactions of all of a farm's sets, first come first
// served.
type writers struct {
	client *consul.Client
	slots  *semaphore.Weighted
	rate   *rate.Limiter
}

func newWriters(client *consul.Client, limits Limits) *writers {
	return &writers{
		client: client,
		slots:  semaphore.NewWeighted(int64(cmp.Or(limits.Writers, DefaultWriters))),
		rate:   rate.NewLimiter(rate.Limit(cmp.Or(limits.WriteRate, DefaultWriteRate)), kv.MaxOps),
	}
}

// acquire waits for the right to change some pods. Call release afterwards.
func (w *writers) acquire(ctx context.Context, pods int) error {
	if err := w.slots.Acquire(ctx, 1); err != nil {
		return err
	}
	err := w.rate.WaitN(ctx, pods)
	if strain := w.client.Strain(); err == nil && strain > 1 {
		err = pace.Sleep(ctx, time.Duration((strain-1)*float64(strainPause)))
	}
	if err != nil {
		w.release()
	}
	return err
}

func (w *writers) release() { w.slots.Release(1) }

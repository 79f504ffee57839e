package datacenters

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/dsfarm/dsfarm/internal/admin"
	"github.com/dsfarm/dsfarm/internal/base/pace"
	"github.com/dsfarm/dsfarm/internal/consul"
	"github.com/dsfarm/dsfarm/internal/store/keys"
)

// probesPerLimit is how often a datacenter is asked for a sign of life within its limit.
const probesPerLimit = 10

// WhileAnswering runs some work, and ends it if the datacenter gives probe no answer for
// limit. A deadline on the work would also cut short a long read or a wait.
func WhileAnswering(ctx context.Context, probe *consul.Client, limit time.Duration, work func(context.Context) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	silent := fmt.Errorf("no answer for %s", limit)
	timer := time.AfterFunc(limit, func() { cancel(silent) })
	var (
		prober sync.WaitGroup
		fault  error // of the last probe, if that ended by itself
	)
	prober.Go(func() {
		for pace.Sleep(ctx, limit/probesPerLimit) == nil {
			if _, err := probe.Get(ctx, keys.Cluster); err == nil || errors.Is(err, consul.ErrDenied) {
				timer.Reset(limit)
				fault = nil
			} else if ctx.Err() == nil {
				fault = err
			}
		}
	})
	err := work(ctx)
	cancel(nil)
	prober.Wait()
	timer.Stop()
	// The error of an unfinished write says what may have been written.
	switch _, wrote := errors.AsType[admin.Unfinished](err); {
	case err == nil || wrote || !errors.Is(context.Cause(ctx), silent):
		return err
	case fault != nil:
		return fmt.Errorf("%w: %w", silent, fault)
	default:
		return silent
	}
}

package farm

import (
	"context"
	"errors"
	"time"

	"github.com/dsfarm/dsfarm/internal/base/pace"
	"github.com/dsfarm/dsfarm/internal/consul"
	"github.com/dsfarm/dsfarm/internal/consul/mirror"
)

const (
	traceName  = "dsfarm-watches"
	traceEvery = 30 * time.Second
)

// keepTrace leaves a trace that outlasts this farm's watches, however the farm
// ends. It closes f.alone if no other farm has left one.
func (f *Farm) keepTrace(ctx context.Context) {
	trace := f.leaveTrace(ctx)
	if trace == nil {
		return
	}
	switch alone, err := trace.Alone(ctx); {
	case alone:
		close(f.alone)
	case err == nil:
		f.log.Infof("another farm has used this Consul agent lately; keeping to few watches for %s", mirror.Linger)
	case ctx.Err() == nil:
		f.log.WithError(err).Infof("cannot tell whether another farm has used this Consul agent lately; keeping to few watches for %s", mirror.Linger)
	}
	for pace.Sleep(ctx, traceEvery) == nil {
		if errors.Is(trace.Renew(ctx), consul.ErrSessionLost) {
			trace = f.leaveTrace(ctx)
		}
	}
}

// leaveTrace returns nil once ctx has ended. It logs no failure, since the farm's
// own session fails in the same way.
func (f *Farm) leaveTrace(ctx context.Context) *consul.Trace {
	retry := pace.Backoff{Min: time.Second, Max: traceEvery}
	for {
		trace, err := f.client.LeaveTrace(ctx, traceName, mirror.Linger+traceEvery)
		if err == nil {
			return trace
		}
		if retry.Wait(ctx) != nil {
			return nil
		}
	}
}

package delivery

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dsfarm/dsfarm/internal/wake"
	"github.com/dsfarm/dsfarm/pkg/alerting"
)

// Direct carries one alert that cannot be stored, because it is about Consul.
type Direct struct {
	courier *Courier
	every   time.Duration
	alert   atomic.Pointer[alerting.Alert]
	bells   []wake.Bell
}

// Direct returns a channel that repeats a firing alert at an interval.
func (c *Courier) Direct(every time.Duration) *Direct {
	d := &Direct{courier: c, every: every}
	for range c.cfg.Senders {
		d.bells = append(d.bells, wake.New())
	}
	return d
}

// Set fires or resolves the alert.
func (d *Direct) Set(alert alerting.Alert) {
	d.alert.Store(&alert)
	for _, bell := range d.bells {
		bell.Ring()
	}
}

// Run sends until ctx ends.
func (d *Direct) Run(ctx context.Context) {
	var group sync.WaitGroup
	for i, sender := range d.courier.cfg.Senders {
		group.Go(func() {
			retry := newRetry()
			var told *alerting.Alert
			for ctx.Err() == nil {
				if alert := d.alert.Load(); alert != nil && (alert != told || !alert.Resolved) {
					if d.courier.send(ctx, sender, *alert, &retry) == failed {
						continue
					}
					told = alert
				}
				d.bells[i].Wait(ctx, d.every)
			}
		})
	}
	group.Wait()
}

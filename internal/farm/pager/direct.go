package pager

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dsfarm/dsfarm/internal/base/pace"
	"github.com/dsfarm/dsfarm/pkg/alerting"
)

// Direct carries one alert that cannot be stored, because it is about Consul.
type Direct struct {
	courier *Courier
	alert   atomic.Pointer[alerting.Alert]
	bells   []pace.Bell
}

// Direct returns a channel that has nothing to send yet.
func (c *Courier) Direct() *Direct {
	d := &Direct{courier: c}
	for range c.cfg.Senders {
		d.bells = append(d.bells, pace.NewBell())
	}
	return d
}

// Set has the alert sent once more to each sender, in place of any not yet sent.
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
				if alert := d.alert.Load(); alert != told {
					if d.courier.send(ctx, sender, *alert, &retry) == failed {
						continue
					}
					told = alert
				}
				d.bells[i].Wait(ctx, time.Hour)
			}
		})
	}
	group.Wait()
}

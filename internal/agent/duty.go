package agent

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/dsfarm/dsfarm/internal/base/pace"
	"github.com/dsfarm/dsfarm/internal/consul"
)

// duty is one job that is done whenever it is due, and retried at its own pace.
type duty struct {
	name string
	do   func(context.Context) error
	due  atomic.Bool
	bell pace.Bell
	// done is set while the last attempt that lost no race has succeeded.
	done atomic.Bool

	retry pace.Backoff
	// notBefore is zero unless the last attempt failed.
	notBefore time.Time
}

func (a *agent) newDuty(name string, do func(context.Context) error) *duty {
	d := &duty{name: name, do: do, bell: a.bell, retry: pace.Backoff{Min: 250 * time.Millisecond, Max: 5 * time.Second}}
	d.request()
	return d
}

// request makes the duty due. It never blocks, and any goroutine may call it.
func (d *duty) request() {
	d.due.Store(true)
	d.bell.Ring()
}

func (d *duty) failing() bool { return !d.notBefore.IsZero() }

// work does the duties as they fall due. The rest wait while the lock is in
// doubt, so a Consul that is failing gets one request a retry.
func (a *agent) work(ctx context.Context) error {
	duties := []*duty{a.locking, a.labelling, a.comparingLabels, a.heeding, a.following, a.publishing, a.auditing}
	for ctx.Err() == nil {
		idle := time.Hour
		for _, d := range duties {
			if d.due.Load() && !time.Now().Before(d.notBefore) {
				if err := a.attempt(ctx, d); errors.Is(err, errNameTaken) {
					return err
				}
			}
			if d.due.Load() {
				idle = min(idle, time.Until(d.notBefore))
			}
			if a.locking.failing() {
				break
			}
		}
		a.bell.Wait(ctx, idle)
	}
	return nil
}

func (a *agent) attempt(ctx context.Context, d *duty) error {
	d.due.Store(false)
	err := d.do(ctx)
	if ctx.Err() != nil || errors.Is(err, errNameTaken) {
		return err
	}
	a.faults.note(d.name, err)
	if !consul.IsConflict(err) {
		d.done.Store(err == nil)
	}
	if err != nil {
		d.due.Store(true)
		d.notBefore = time.Now().Add(d.retry.Next())
		if !errors.Is(err, consul.ErrDenied) {
			a.locking.request()
		}
		return err
	}
	if d == a.locking && d.failing() {
		for _, w := range a.watches.all() {
			w.resume.Ring()
		}
		a.services.Recheck()
	}
	d.notBefore = time.Time{}
	d.retry.Reset()
	return nil
}

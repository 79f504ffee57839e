package farm

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/dsfarm/dsfarm/internal/api"
	"github.com/dsfarm/dsfarm/internal/base/pace"
	"github.com/dsfarm/dsfarm/internal/consul"
	"github.com/dsfarm/dsfarm/internal/consul/mirror"
	"github.com/dsfarm/dsfarm/internal/fleet"
	"github.com/dsfarm/dsfarm/internal/store/alertbook"
	"github.com/dsfarm/dsfarm/internal/store/cluster"
	"github.com/dsfarm/dsfarm/pkg/alerting"
)

const sessionTrouble = "session"

// troubles holds the errors that last, by what they stop.
type troubles struct {
	mu     sync.Mutex
	faults map[string]mirror.Fault
}

// note records how the latest attempt at something went, and reports whether
// that is a new failure.
func (t *troubles) note(what string, err error) (fresh bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if err == nil {
		delete(t.faults, what)
		return false
	}
	fault, known := t.faults[what]
	if !known {
		fault.Since = time.Now()
	}
	fresh = !known || fault.Err.Error() != err.Error()
	fault.Err = err
	if t.faults == nil {
		t.faults = map[string]mirror.Fault{}
	}
	t.faults[what] = fault
	return fresh
}

func (t *troubles) of(what string) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.faults[what].Err
}

// oldestFault returns the trouble, the view's included, that has lasted longest.
func (f *Farm) oldestFault() mirror.Fault {
	_, oldest := f.view.Health()
	f.troubles.mu.Lock()
	defer f.troubles.mu.Unlock()
	for _, fault := range f.troubles.faults {
		if oldest.Err == nil || fault.Since.Before(oldest.Since) {
			oldest = fault
		}
	}
	return oldest
}

// watchOutages pages when Consul has failed this farm for too long. The alert
// cannot be stored, so every farm sends it, under one key.
func (f *Farm) watchOutages(ctx context.Context) {
	after := f.cfg.Timing.Outage
	channel := f.courier.Direct()
	var group sync.WaitGroup
	defer group.Wait()
	group.Go(func() { channel.Run(ctx) })

	pager := outagePager{after: after}
	var alert alerting.Alert
	for pace.Sleep(ctx, min(time.Second, after/10)) == nil {
		fault := f.oldestFault()
		f.meters.health(f.Ready() == nil, errors.Is(fault.Err, consul.ErrDenied))
		shards, watched := f.view.Shards()
		f.meters.load(shards, watched, f.client.Strain())
		switch pager.see(fault, time.Now()) {
		case trigger:
			if alert.Key == "" || alert.Resolved {
				if f.allSilenced() {
					continue
				}
				alert = f.outageAlert(fault)
			}
			channel.Set(alert)
		case resolve:
			alert.Resolved = true
			channel.Set(alert)
		case keepQuiet:
		}
	}
}

// allSilenced goes by what the farm last read.
func (f *Farm) allSilenced() (silenced bool) {
	f.view.Read(func(state *fleet.State) { _, silenced = api.Silences(state, time.Now()).Of(alertbook.Scope{}) })
	return silenced
}

func (f *Farm) outageAlert(fault mirror.Fault) alerting.Alert {
	id := cluster.ID(f.client.Address())
	if known := f.cluster.Load(); known != nil {
		id = *known
	}
	known := outage{farm: f.cfg.Name, address: f.client.Address(), prefix: f.client.Prefix(), err: fault.Err}
	known.hasRead, _ = f.view.Health()
	f.view.Read(func(state *fleet.State) {
		for _, member := range api.Members(state) {
			if member.Name != f.cfg.Name {
				known.others = append(known.others, member.Name)
			}
		}
	})
	slices.Sort(known.others)
	return known.condition().Alert(id, f.cfg.Name, fault.Since)
}

package pods

import (
	"context"
	"net/netip"
	"time"

	"github.com/dsfarm/dsfarm/internal/base/pace"
	"github.com/dsfarm/dsfarm/internal/spec/lookup"
	"github.com/dsfarm/dsfarm/internal/spec/manifest"
	"github.com/dsfarm/dsfarm/internal/store/nodeinfo"
)

// Offer is the services that a pod has at present.
type Offer struct {
	// Services have their look-ups resolved, and must not be changed.
	Services []manifest.Service
	// Address, unless zero, is the one that the pod was told is the node's.
	Address netip.Addr
	// Passing is the health of what runs. A newer revision that fails to install does not change it.
	Passing bool
	// Unknown says that the pod runs on with services that cannot be told.
	Unknown bool
}

func (state *podState) offer() Offer {
	r := state.Current
	switch {
	case r == nil:
		return Offer{Unknown: state.lost && !state.Removing}
	case len(r.Manifest.Services) == 0 || r.Phase == activating || r.shuttingDown():
		return Offer{}
	}
	health, _ := r.health()
	if r.unresolved != nil {
		return Offer{Unknown: health == nodeinfo.Passing}
	}
	offer := Offer{Services: r.Manifest.Services, Passing: health == nodeinfo.Passing}
	if r.source.LooksUp(lookup.NodeAddress) {
		offer.Address = r.Node.Address
	}
	return offer
}

// drain follows the end of a release's offer. It waits for the services to leave,
// and then for their clients to notice.
func (p *pod) drain(ctx context.Context, r *release) error {
	if len(r.Manifest.Services) == 0 {
		return nil
	}
	p.runner.cfg.AwaitOffers(ctx)
	var delay time.Duration
	for _, s := range r.Manifest.Services {
		delay = max(delay, s.DrainDelay)
	}
	return pace.Sleep(ctx, delay)
}

package testrig

import (
	"context"
	"slices"
	"time"
)

// Hold keeps back one of Consul's replies, so that later ones overtake it.
type Hold struct {
	proxy            *Proxy
	match            func(Request) bool
	caught, released chan struct{}
}

// HoldReply keeps back the next reply to a request that matches, which may be in
// flight already. It works beside the fault, and beside other holds. The
// predicate must not call the Proxy.
func (p *Proxy) HoldReply(match func(Request) bool) *Hold {
	h := &Hold{proxy: p, match: match, caught: make(chan struct{}), released: make(chan struct{})}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.holds = append(p.holds, h)
	return h
}

// Await waits until Consul has given the reply, and fails the test after Deadline.
func (h *Hold) Await() {
	t := h.proxy.consul.t
	t.Helper()
	select {
	case <-h.caught:
	case <-time.After(Deadline):
		t.Fatalf("waited %s for a reply to hold", Deadline)
	}
}

// Release lets the reply go on.
func (h *Hold) Release() { close(h.released) }

// detain waits while a hold keeps the reply to req, or until ctx ends.
func (p *Proxy) detain(ctx context.Context, req Request) error {
	h := p.takeHold(req)
	if h == nil {
		return nil
	}
	close(h.caught)
	select {
	case <-h.released:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (p *Proxy) takeHold(req Request) *Hold {
	p.mu.Lock()
	defer p.mu.Unlock()
	at := slices.IndexFunc(p.holds, func(h *Hold) bool { return h.match(req) })
	if at < 0 {
		return nil
	}
	h := p.holds[at]
	p.holds = slices.Delete(p.holds, at, at+1)
	return h
}

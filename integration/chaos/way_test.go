//go:build chaos

package chaos

import (
	"context"
	"net/http"

	"github.com/dsfarm/dsfarm/internal/testrig"
)

// The members, by their number among the farms or the agents, that do not go straight to a server.
const (
	throughClient = 1
	overTLS       = 2
)

// way is how a member reaches Consul.
type way struct {
	proxy *testrig.Proxy
	tls   *testrig.TLSProxy
}

func (w *world) newWay(number int, wrap func(http.RoundTripper) http.RoundTripper) way {
	var via http.RoundTripper = w.consul
	if number == throughClient {
		transport := &http.Transport{DisableCompression: true}
		w.t.Cleanup(transport.CloseIdleConnections)
		via = clientRoute{w.client.Addr, transport}
	}
	way := way{proxy: w.consul.StartProxy(w.t, wrap(via))}
	if number == overTLS {
		way.tls = way.proxy.StartTLS(w.t)
	}
	return way
}

func (w way) env() []string {
	if w.tls != nil {
		return w.tls.Env()
	}
	return w.proxy.Env()
}

// clientRoute sends every request to a Consul client agent.
type clientRoute struct {
	addr      string
	transport *http.Transport
}

func (c clientRoute) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.URL.Host, r.Host = c.addr, ""
	return c.transport.RoundTrip(r)
}

func clientFault(end func(*testrig.ClientAgent)) func(*world, blow) {
	return func(w *world, b blow) {
		w.consulBusy.Lock()
		w.during(&w.consulBusy, b.lasts, func() { end(w.client) }, func() {
			if err := w.client.Heal(context.Background()); err != nil {
				w.t.Error(err)
			}
		})
	}
}

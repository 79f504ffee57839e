package testrig

import (
	"bytes"
	"context"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/hashicorp/consul/api"

	"github.com/dsfarm/dsfarm/internal/base/pace"
)

const indexHeader = "X-Consul-Index"

// Proxy stands between a client and a real Consul, counts the traffic, and
// injects one fault at a time. It is safe for concurrent use.
type Proxy struct {
	// Addr is the host and port to use in place of Consul's.
	Addr string
	// Client reaches Consul through the proxy.
	Client *api.Client

	consul    *Consul
	transport http.RoundTripper

	mu       sync.Mutex
	fault    Fault
	holds    []*Hold
	inFlight map[*flight]struct{}
	stats    ProxyStats
}

// ProxyStats counts a proxy's traffic since it started.
type ProxyStats struct {
	Requests      int // received, whether or not answered
	InFlight      int // received and not yet answered
	Faulted       int // affected by a fault
	RequestBytes  int // in bodies
	ResponseBytes int // in Consul's bodies, compressed if the client asked for that
}

type flight struct {
	request Request
	cancel  context.CancelFunc
}

// StartProxy starts a proxy that passes everything to consul.
func StartProxy(t testing.TB, consul *Consul) *Proxy {
	t.Helper()
	transport := &http.Transport{DisableCompression: true, MaxIdleConnsPerHost: 16}
	t.Cleanup(transport.CloseIdleConnections)
	return startProxy(t, consul, transport)
}

func startProxy(t testing.TB, consul *Consul, transport http.RoundTripper) *Proxy {
	t.Helper()
	p := &Proxy{
		consul:    consul,
		transport: transport,
		inFlight:  map[*flight]struct{}{},
	}
	server := httptest.NewServer(http.HandlerFunc(p.serve))
	t.Cleanup(func() {
		p.Set(Cut()) // Close waits for watches.
		server.Close()
	})
	p.Addr = server.Listener.Addr().String()
	p.Client = newClient(t, p.Addr, consul.token)
	return p
}

// Env is like Consul.Env, for a command that should go through the proxy.
func (p *Proxy) Env() []string { return envFor(p.Addr, p.consul.token) }

// Set replaces the fault. Set(Pass()) heals the proxy.
func (p *Proxy) Set(fault Fault) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.fault = fault
	for f := range p.inFlight {
		if p.strikeLocked(f.request, cut).kind == cut {
			f.cancel()
			delete(p.inFlight, f)
		}
	}
}

// Stats returns the counts so far.
func (p *Proxy) Stats() ProxyStats {
	p.mu.Lock()
	defer p.mu.Unlock()
	stats := p.stats
	stats.InFlight = len(p.inFlight)
	return stats
}

func (p *Proxy) serve(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		hangUp()
	}
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	f := &flight{request: Request{Method: r.Method, Path: r.URL.Path, Query: r.URL.Query(), Header: r.Header, Body: body}, cancel: cancel}
	fault := p.admit(f)
	defer p.release(f)

	switch fault.kind {
	case cut:
		hangUp()
	case status:
		http.Error(w, http.StatusText(fault.status), fault.status)
		return
	case late:
		time.Sleep(fault.delay)
		ctx = context.WithoutCancel(ctx)
	case delay:
		if pace.Sleep(ctx, fault.delay) != nil {
			hangUp()
		}
	}
	answer, err := p.forward(ctx, r, body)
	if err != nil {
		hangUp()
	}
	if !p.tamper(f.request, &answer) || p.detain(ctx, f.request) != nil {
		hangUp()
	}
	maps.Copy(w.Header(), answer.header)
	w.WriteHeader(answer.status)
	_, _ = w.Write(answer.body)
}

// hangUp ends the handler, and has net/http close the connection without an answer.
func hangUp() { panic(http.ErrAbortHandler) }

// admit records a request, and returns the fault to apply before Consul sees it.
func (p *Proxy) admit(f *flight) Fault {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.stats.Requests++
	p.stats.RequestBytes += len(f.request.Body)
	fault := p.strikeLocked(f.request, cut, status, delay, late)
	if fault.kind != cut {
		p.inFlight[f] = struct{}{}
	}
	return fault
}

func (p *Proxy) release(f *flight) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.inFlight, f)
}

type reply struct {
	status int
	header http.Header
	body   []byte
}

func (p *Proxy) forward(ctx context.Context, r *http.Request, body []byte) (reply, error) {
	out, err := http.NewRequestWithContext(ctx, r.Method, "http://"+p.consul.Addr+r.URL.RequestURI(), bytes.NewReader(body))
	if err != nil {
		return reply{}, err
	}
	out.Header = r.Header.Clone()
	resp, err := p.transport.RoundTrip(out)
	if err != nil {
		return reply{}, err
	}
	defer resp.Body.Close()
	answer, err := io.ReadAll(resp.Body)
	return reply{status: resp.StatusCode, header: resp.Header, body: answer}, err
}

// tamper applies the fault to Consul's reply, and reports whether to deliver it.
func (p *Proxy) tamper(req Request, answer *reply) (deliver bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.stats.ResponseBytes += len(answer.body)
	ok := answer.status == http.StatusOK
	index, _ := strconv.ParseUint(answer.header.Get(indexHeader), 10, 64)
	switch {
	case ok && req.IsTxn() && p.strikeLocked(req, dropTxnReply).kind != pass:
		return false
	case ok && req.IsList() && p.strikeLocked(req, emptyList).kind != pass:
		answer.status, answer.body = http.StatusNotFound, nil
		answer.header.Del("Content-Length")
		answer.header.Del("Content-Encoding")
	case index > 1 && p.strikeLocked(req, lowerIndex).kind != pass:
		answer.header.Set(indexHeader, strconv.FormatUint(index/2, 10))
	}
	return true
}

// strikeLocked returns the fault, and counts a use of it, if it is of one of
// the kinds and matches req. Otherwise it returns Pass.
func (p *Proxy) strikeLocked(req Request, kinds ...faultKind) Fault {
	fault := p.fault
	if !slices.Contains(kinds, fault.kind) || (fault.when != nil && !fault.when(req)) {
		return Pass()
	}
	p.stats.Faulted++
	if fault.times > 0 {
		p.fault = fault.Times(fault.times - 1)
	}
	return fault
}

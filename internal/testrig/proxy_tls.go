package testrig

import (
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
)

// TLSProxy is a way into a Proxy over TLS and HTTP/2, through a Relay.
type TLSProxy struct {
	*Relay
	// URL is the address to use in place of Consul's, and CAFile what to trust there.
	URL, CAFile string

	token string
}

// StartTLS adds a way in whose connections can go silent. The proxy's faults and
// counts apply to it too.
func (p *Proxy) StartTLS(t testing.TB) *TLSProxy {
	t.Helper()
	server := httptest.NewUnstartedServer(http.HandlerFunc(p.serve))
	server.EnableHTTP2 = true
	server.StartTLS()
	t.Cleanup(server.Close) // after the relay, whose end cancels the watches
	caFile := filepath.Join(t.TempDir(), "ca.pem")
	if err := os.WriteFile(caFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600); err != nil {
		t.Fatal(err)
	}
	relay := StartRelay(t, server.Listener.Addr().String())
	return &TLSProxy{Relay: relay, URL: "https://" + relay.Addr, CAFile: caFile, token: p.consul.token}
}

// Env is like Consul.Env, for a command that should come this way.
func (p *TLSProxy) Env() []string { return append(envFor(p.URL, p.token), "CONSUL_CACERT="+p.CAFile) }

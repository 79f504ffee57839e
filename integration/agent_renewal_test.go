package integration

import (
	"net/http"
	"strings"
	"testing"

	"github.com/dsfarm/dsfarm/internal/testrig"
)

// A server that has just restarted answers renewals before it has replayed its log.
func TestAnAgentGoesOnRenewingASessionThatConsulWronglyDenied(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	proxy := testrig.StartProxy(t, f.Consul)
	web1 := f.startNode("web1", "--http-addr", proxy.Addr)
	session := web1.session()
	isRenewal := func(r testrig.Request) bool { return strings.HasPrefix(r.Path, "/v1/session/renew/") }
	proxy.Set(testrig.Status(http.StatusNotFound).When(isRenewal).Times(1))
	testrig.Eventually(t, "the denial", func() bool { return proxy.Stats().Faulted == 1 })

	// The first may be the agent's test of the session, and the second is then a regular one.
	for range 2 {
		renewal := proxy.HoldReply(isRenewal)
		renewal.Await()
		renewal.Release()
	}
	if now := web1.session(); now != session {
		t.Errorf("the node was down: its session was %s and is %s", session, now)
	}
}

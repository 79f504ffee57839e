package consul_test

import (
	"context"
	"errors"
	"net/http"
	"testing"
	"time"

	"github.com/dsfarm/dsfarm/internal/consul"
	"github.com/dsfarm/dsfarm/internal/testrig"
)

func TestSessionTakesTheServersMinimumTTL(t *testing.T) {
	t.Parallel()
	for minimum, want := range map[string]time.Duration{"1s": consul.SessionTTL, "90s": 90 * time.Second} {
		server := testrig.StartConsul(t, testrig.WithConfig(`{"session_ttl_min": "`+minimum+`"}`))
		cfg := consul.Config{Address: server.StartClient(t).Addr}
		maker, successor := connect(t, cfg), connect(t, cfg)
		session, err := maker.CreateSession(t.Context(), "test")
		if err != nil {
			t.Fatal(err)
		}
		stored, _, err := server.Client.Session().Info(string(session), nil)
		if err != nil || stored.TTL != want.String() || len(stored.NodeChecks) > 0 || stored.LockDelay != time.Millisecond {
			t.Errorf("Consul has %+v, %v", stored, err)
		}
		err = successor.RenewSession(t.Context(), session)
		if err != nil || maker.SessionTTL() != want || successor.SessionTTL() != want {
			t.Errorf("under a minimum of %s the TTLs are %s and %s (%v)", minimum, maker.SessionTTL(), successor.SessionTTL(), err)
		}
	}
}

func TestRefusalsHoldBackEverythingButSessions(t *testing.T) {
	t.Parallel()
	server := testrig.StartConsul(t)
	for _, status := range []int{http.StatusTooManyRequests, http.StatusServiceUnavailable} {
		proxy := testrig.StartProxy(t, server)
		client := connect(t, consul.Config{Address: proxy.Addr})
		proxy.Set(testrig.Status(status))
		testrig.Eventually(t, "the greatest strain", func() bool {
			return client.RenewSession(t.Context(), "s") != nil && client.Strain() > 9.9
		})

		before := proxy.Stats().Requests
		ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
		_, err := client.Get(ctx, "a")
		cancel()
		if !errors.Is(err, context.DeadlineExceeded) || proxy.Stats().Requests != before {
			t.Errorf("after %d a read was not held back: %v", status, err)
		}

		proxy.Set(testrig.Pass())
		if _, err := client.Get(t.Context(), "a"); err != nil || client.Strain() > 9.5 {
			t.Errorf("once Consul answers, a read gives %v and the strain is %.1f", err, client.Strain())
		}
	}
}

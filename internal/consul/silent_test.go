package consul_test

import (
	"sync"
	"testing"

	"github.com/dsfarm/dsfarm/internal/consul"
	"github.com/dsfarm/dsfarm/internal/testrig"
)

func TestWatchOnASilentTLSConnectionFailsAndTheNextReadWorks(t *testing.T) {
	t.Parallel()
	proxy := testrig.StartProxy(t, testrig.StartConsul(t))
	secure := proxy.StartTLS(t)
	client := connect(t, consul.Config{Address: secure.URL, CAFile: secure.CAFile})
	ended := make(chan error, 1)
	go func() {
		_, _, err := client.Watch(t.Context(), "a", consul.Wait{Index: 1 << 40, For: 5 * testrig.Deadline})
		ended <- err
	}()
	testrig.Eventually(t, "the watch to begin", func() bool { return proxy.Stats().InFlight == 1 })
	secure.Silence()
	testrig.Eventually(t, "the watch to end", func() bool { return len(ended) == 1 })
	if err := <-ended; err == nil {
		t.Error("the watch ended with no error")
	}
	if _, err := client.Get(t.Context(), "a"); err != nil {
		t.Error(err)
	}
}

func TestOneTimeoutDropsEverySpareConnection(t *testing.T) {
	t.Parallel()
	proxy := testrig.StartProxy(t, testrig.StartConsul(t))
	relay := testrig.StartRelay(t, proxy.Addr)
	client := connect(t, consul.Config{Address: relay.Addr})
	// Reads that overlap leave a connection each.
	var reads sync.WaitGroup
	var holds []*testrig.Hold
	for range 3 {
		hold := proxy.HoldReply(func(testrig.Request) bool { return true })
		reads.Go(func() { _, _ = client.Get(t.Context(), "a") })
		hold.Await()
		holds = append(holds, hold)
	}
	for _, hold := range holds {
		hold.Release()
	}
	reads.Wait()

	relay.Silence()
	if err := client.RenewSession(t.Context(), "s"); err == nil {
		t.Fatal("a renewal got through a silent connection")
	}
	if _, err := client.Get(t.Context(), "a"); err != nil {
		t.Error(err)
	}
}

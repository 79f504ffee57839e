package testrig

import (
	"errors"
	"net/http"
	"testing"
	"time"

	"github.com/hashicorp/consul/api"
)

func startProxied(t *testing.T) (*Consul, *Proxy) {
	t.Parallel()
	c := StartConsul(t)
	c.Put("a/1", "one")
	c.Put("b/1", "one")
	return c, StartProxy(t, c)
}

type listed struct {
	pairs api.KVPairs
	err   error
}

// watch starts a blocking list, and returns once the proxy holds it.
func watch(t *testing.T, c *Consul, p *Proxy, prefix string) <-chan listed {
	result, before := make(chan listed, 1), p.Stats().InFlight
	options := &api.QueryOptions{WaitIndex: c.Index(prefix + "1"), WaitTime: Deadline}
	go func() {
		pairs, _, err := p.Client.KV().List(prefix, options)
		result <- listed{pairs, err}
	}()
	Eventually(t, "the watch to arrive", func() bool { return p.Stats().InFlight > before })
	return result
}

func TestProxyPassesAndCounts(t *testing.T) {
	c, p := startProxied(t)
	if _, err := p.Client.KV().Put(&api.KVPair{Key: "c", Value: []byte("12345")}, nil); err != nil {
		t.Fatal(err)
	}
	if got, _ := c.Get("c"); got != "12345" {
		t.Errorf("c = %q", got)
	}
	if s := p.Stats(); s.Requests != 1 || s.RequestBytes != 5 || s.ResponseBytes == 0 || s.Faulted != 0 {
		t.Errorf("stats = %+v", s)
	}
}

func TestCutEndsMatchingWatchesAndNewRequests(t *testing.T) {
	c, p := startProxied(t)
	a, b := watch(t, c, p, "a/"), watch(t, c, p, "b/")
	p.Set(Cut().When(func(r Request) bool { return r.Under("a/") }))
	if got := <-a; got.err == nil {
		t.Error("the watch in flight was not cut")
	}
	if _, _, err := p.Client.KV().Get("a/1", nil); err == nil {
		t.Error("a new request was not cut")
	}
	c.Put("b/2", "two")
	if got := <-b; got.err != nil || len(got.pairs) != 2 {
		t.Errorf("the other watch got %+v", got)
	}
	p.Set(Pass())
	if _, _, err := p.Client.KV().Get("a/1", nil); err != nil {
		t.Errorf("after healing: %v", err)
	}
}

func TestStatusStrikesTheGivenNumberOfTimes(t *testing.T) {
	c, p := startProxied(t)
	p.Set(Status(http.StatusTooManyRequests).Times(2))
	for range 2 {
		_, err := p.Client.KV().Delete("a/1", nil)
		if got, ok := errors.AsType[api.StatusError](err); !ok || got.Code != http.StatusTooManyRequests || c.Index("a/1") == 0 {
			t.Fatalf("the delete got through: %v", err)
		}
	}
	if _, err := p.Client.KV().Delete("a/1", nil); err != nil || p.Stats().Faulted != 2 {
		t.Errorf("third try: %v, stats %+v", err, p.Stats())
	}
}

func TestDelayHoldsARequest(t *testing.T) {
	_, p := startProxied(t)
	const pause = 200 * time.Millisecond
	p.Set(Delay(pause))
	start := time.Now()
	if pair, _, err := p.Client.KV().Get("a/1", nil); err != nil || pair == nil || time.Since(start) < pause {
		t.Errorf("got %v, %v after %s", pair, err, time.Since(start))
	}
}

func TestDropTxnReplyHidesOnlyCommits(t *testing.T) {
	c, p := startProxied(t)
	p.Set(DropTxnReply())
	create := api.TxnOps{{KV: &api.KVTxnOp{Verb: api.KVCAS, Key: "new"}}}
	if _, _, _, err := p.Client.Txn().Txn(create, nil); err == nil || c.Index("new") == 0 {
		t.Errorf("want a commit and an error, got index %d and %v", c.Index("new"), err)
	}
	if ok, _, _, err := p.Client.Txn().Txn(create, nil); ok || err != nil {
		t.Errorf("want a plain rollback, got %t, %v", ok, err)
	}
}

func TestEmptyListSparesSingleKeys(t *testing.T) {
	c, p := startProxied(t)
	a := watch(t, c, p, "a/")
	p.Set(EmptyList())
	c.Put("a/2", "two")
	if got := <-a; got.err != nil || len(got.pairs) != 0 {
		t.Errorf("the watch got %+v", got)
	}
	if keys, meta, err := p.Client.KV().Keys("a/", "", nil); err != nil || len(keys) != 0 || meta.LastIndex != c.Index("a/2") {
		t.Errorf("Keys = %q, %+v, %v", keys, meta, err)
	}
	if pair, _, err := p.Client.KV().Get("a/1", nil); pair == nil {
		t.Errorf("Get found nothing: %v", err)
	}
}

func TestLowerIndexKeepsTheBody(t *testing.T) {
	c, p := startProxied(t)
	p.Set(LowerIndex())
	if pairs, meta, err := p.Client.KV().List("a/", nil); err != nil || len(pairs) != 1 || meta.LastIndex != c.Index("a/1")/2 {
		t.Errorf("List = %v, %+v, %v", pairs, meta, err)
	}
}

func TestHeldReplyIsOvertaken(t *testing.T) {
	c, p := startProxied(t)
	a := watch(t, c, p, "a/")
	hold := p.HoldReply(Request.IsList)
	c.Put("a/2", "two")
	hold.Await()
	c.Put("a/3", "three")
	if pairs, _, err := p.Client.KV().List("a/", nil); err != nil || len(pairs) != 3 || len(a) > 0 {
		t.Fatalf("the later list got %v, %v, after %d replies to the watch", pairs, err, len(a))
	}
	hold.Release()
	if got := <-a; got.err != nil || len(got.pairs) != 2 {
		t.Errorf("the watch got %+v", got)
	}
}

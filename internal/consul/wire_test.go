package consul_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dsfarm/dsfarm/internal/consul"
	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/internal/testrig"
)

// Consul's free edition refuses a namespace, so the requests are judged on their way.
func TestEveryRequestNamesItsNamespacePartitionAndType(t *testing.T) {
	proxy := testrig.StartProxy(t, testrig.StartConsul(t))
	requests := make(chan testrig.Request, 1)
	proxy.Set(testrig.Status(http.StatusBadRequest).When(func(r testrig.Request) bool {
		requests <- r
		return true
	}))
	t.Setenv("CONSUL_NAMESPACE", "team")
	t.Setenv("CONSUL_PARTITION", "east")
	client, ctx := connect(t, consul.Config{Address: proxy.Addr}), t.Context()
	for _, send := range []func(){
		func() { _, _ = client.Get(ctx, "a") },
		func() { _, _ = client.List(ctx, "a/", consul.Wait{}) },
		func() { _, _ = client.Txn(ctx, kv.Held("lock", "s"), kv.Put("a", 0, nil), kv.Remove("b", 1)) },
		func() { _, _ = client.CreateSession(ctx, "test") },
		func() { _ = client.RenewSession(ctx, "s") },
		func() { _ = client.DestroySession(ctx, "s") },
	} {
		send()
		r := <-requests
		if r.Query.Get("ns") != "team" || r.Query.Get("partition") != "east" || !strings.HasPrefix(r.Header.Get("Content-Type"), "application/json") {
			t.Errorf("%s has the query %v and the headers %v", r.Path, r.Query, r.Header)
		}
		if !r.IsTxn() {
			continue
		}
		var ops []struct {
			KV struct{ Namespace, Partition string }
		}
		if err := json.Unmarshal(r.Body, &ops); err != nil || fmt.Sprint(ops) != "[{{team east}} {{team east}} {{team east}}]" {
			t.Errorf("the transaction is %s (%v)", r.Body, err)
		}
	}
}

func TestUnixSocketByAnyPath(t *testing.T) {
	dir, err := os.MkdirTemp("", "sock") //nolint:usetesting // the test's own folder can be too long for a socket
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	socket := filepath.Join(dir, "c.sock")
	testrig.StartConsul(t, testrig.WithConfig(fmt.Sprintf(`{"addresses": {"http": "127.0.0.1 unix://%s"}}`, socket)))
	t.Chdir(dir)
	for _, path := range []string{socket, "./c.sock", "c.sock", "../" + filepath.Base(dir) + "/c.sock"} {
		client := connect(t, consul.Config{Address: "unix://" + path})
		_, read := client.Get(t.Context(), "a")
		_, write := client.Txn(t.Context(), kv.Op{Verb: kv.Set, Key: "a"})
		_, session := client.CreateSession(t.Context(), "test")
		if err := errors.Join(read, write, session); err != nil || client.Address() != path {
			t.Errorf("%s is named %s, and gives %v", path, client.Address(), err)
		}
	}
	if _, err := consul.New(consul.Config{Address: "unix://"}); err == nil || !strings.Contains(err.Error(), "names no socket") {
		t.Errorf("an empty path gives %v", err)
	}
}

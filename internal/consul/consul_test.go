package consul_test

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/dsfarm/dsfarm/internal/consul"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/internal/testrig"
)

func connect(t *testing.T, cfg consul.Config) *consul.Client {
	t.Helper()
	client, err := consul.New(cfg)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(client.Close)
	return client
}

func mustCommit(t *testing.T, client *consul.Client, ops ...kv.Op) []kv.Write {
	t.Helper()
	writes, err := client.Txn(t.Context(), ops...)
	if err != nil {
		t.Fatal(err)
	}
	return writes
}

func TestWritesAndReadsAgreeUnderAPrefix(t *testing.T) {
	t.Parallel()
	server := testrig.StartConsul(t)
	client := connect(t, consul.Config{Address: server.Addr, Prefix: "team/"})
	server.Put("team/t/gone", "1")
	gone := kv.Index(server.Index("team/t/gone"))
	writes := mustCommit(t, client, kv.Unchanged("t/none", 0), kv.Remove("t/gone", gone), kv.Put("t/a \"é\"?#", 0, []byte{0, 0xff, '\n'}), kv.Put("t/b", 0, nil))
	if len(writes) != 3 || writes[0].Exists() || writes[0].Replaced != gone {
		t.Fatalf("want a delete and two puts, got %+v", writes)
	}
	listed, index, err := client.Entries(t.Context(), "t/", consul.Wait{})
	if err != nil || len(listed) != 2 {
		t.Fatalf("Entries gives %+v, %v", listed, err)
	}
	for i, write := range writes[1:] {
		got, err := client.Get(t.Context(), write.Key)
		if want := fmt.Sprint(write.Entry); err != nil || fmt.Sprint(got) != want || fmt.Sprint(listed[i]) != want {
			t.Errorf("wrote %v, listed %v, and got %v, %v", want, listed[i], got, err)
		}
	}
	if entry, err := client.Get(t.Context(), "t/gone"); err != nil || entry.Exists() || entry.Key != "t/gone" {
		t.Errorf("an absent key gives %+v, %v", entry, err)
	}

	server.Put("team/t/b", "later")
	if entry, next, err := client.Watch(t.Context(), "t/b", consul.Wait{Index: index, For: time.Minute}); err != nil || string(entry.Value) != "later" || next <= index {
		t.Errorf("Watch gives %+v, %d, %v", entry, next, err)
	}
}

func TestWhateverABatchTakesConsulTakes(t *testing.T) {
	t.Parallel()
	server := testrig.StartConsul(t)
	prefix, err := keys.ParsePrefix(strings.Repeat("p", 200))
	if err != nil {
		t.Fatal(err)
	}
	client := connect(t, consul.Config{Address: server.Addr, Prefix: prefix})
	for _, size := range []int{1, 5500, 5800, 100 << 10, kv.MaxValueBytes} {
		var batch kv.Batch
		for i := 0; batch.Add(kv.Put(fmt.Sprintf("%d/%0250d", size, i), 0, make([]byte, size))); i++ {
		}
		if writes := mustCommit(t, client, batch.Ops()...); len(writes) == 0 || len(writes) != len(batch.Ops()) {
			t.Errorf("values of %d bytes: %d writes for %d operations", size, len(writes), len(batch.Ops()))
		}
	}
	_, err = client.Txn(t.Context(), kv.Put("huge", 0, make([]byte, 600<<10)))
	if err == nil || consul.IsConflict(err) {
		t.Errorf("a transaction past the limit gives %v", err)
	}
}

func TestRollbackNamesEachFailureAndChangesNothing(t *testing.T) {
	t.Parallel()
	server := testrig.StartConsul(t)
	client := connect(t, consul.Config{Address: server.Addr})
	server.Put("taken", "1")
	_, err := client.Txn(t.Context(), kv.Put("fine", 0, nil), kv.Put("taken", 0, nil), kv.Unchanged("missing", 7))
	rollback, ok := errors.AsType[*consul.Rollback](err)
	if !ok || !consul.IsConflict(err) || errors.Is(err, consul.ErrDenied) {
		t.Fatalf("want a conflict, got %v", err)
	}
	if f := rollback.Failures; len(f) != 2 || f[0].Op != 1 || f[0].Key != "taken" || f[1].Key != "missing" || server.Index("fine") != 0 {
		t.Errorf("the failures are %+v, and the keys %v", f, server.Keys(""))
	}
	if _, err := client.Txn(t.Context(), kv.Held("taken", "")); err == nil {
		t.Error("a check for no session passed on a key that nobody holds")
	}
}

func TestEndedSessionFreesItsLocksAtOnce(t *testing.T) {
	t.Parallel()
	server := testrig.StartConsul(t)
	client := connect(t, consul.Config{Address: server.Addr})
	var sessions [2]kv.Session
	for i := range sessions {
		var err error
		if sessions[i], err = client.CreateSession(t.Context(), "test"); err != nil {
			t.Fatal(err)
		}
	}
	lock := func(session kv.Session) error {
		_, err := client.Txn(t.Context(), kv.Op{Verb: kv.Lock, Key: "lock", Session: session})
		return err
	}
	if first, second := lock(sessions[0]), lock(sessions[1]); first != nil || !consul.IsConflict(second) {
		t.Fatalf("two attempts on one lock give %v and %v", first, second)
	}
	if err := errors.Join(client.RenewSession(t.Context(), sessions[0]), client.DestroySession(t.Context(), sessions[0])); err != nil {
		t.Fatal(err)
	}
	if err := client.RenewSession(t.Context(), sessions[0]); !errors.Is(err, consul.ErrSessionLost) || server.Index("lock") != 0 {
		t.Errorf("an ended session renews with %v, and leaves %v", err, server.Keys(""))
	}
	testrig.EventuallyNil(t, "the lock", func() error { return lock(sessions[1]) })
}

func TestFailedReplyIsNeverAnAbsentKeyOrAConflict(t *testing.T) {
	t.Parallel()
	server := testrig.StartConsul(t)
	proxy := testrig.StartProxy(t, server)
	client := connect(t, consul.Config{Address: proxy.Addr})
	for says, fault := range map[string]testrig.Fault{
		"is Consul":                            testrig.Status(http.StatusNotFound),
		"500":                                  testrig.Status(http.StatusInternalServerError),
		"409":                                  testrig.Status(http.StatusConflict),
		"cannot reach Consul at " + proxy.Addr: testrig.Cut(),
	} {
		proxy.Set(fault)
		if _, err := client.Get(t.Context(), "a"); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("Get gives %v, want an error with %q", err, says)
		}
		if _, err := client.Txn(t.Context(), kv.Put("a", 0, nil)); err == nil || consul.IsConflict(err) {
			t.Errorf("%s: Txn gives %v", says, err)
		}
	}
}

func TestMisspeltTLSVariableIsRefused(t *testing.T) {
	t.Setenv("CONSUL_HTTP_SSL_VERIFY", "ture")
	if _, err := consul.New(consul.Config{}); err == nil || !strings.Contains(err.Error(), "CONSUL_HTTP_SSL_VERIFY") {
		t.Errorf("New gives %v", err)
	}
}

package integration

import (
	"bytes"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/consul/api"

	"github.com/dsfarm/dsfarm/internal/store/status"
	"github.com/dsfarm/dsfarm/internal/testrig"
)

// holder returns the session that holds a key, if any.
func (f *fleet) holder(key string) string {
	f.t.Helper()
	pair, _, err := f.Client.KV().Get(key, nil)
	if err != nil {
		f.t.Fatal(err)
	}
	if pair == nil {
		return ""
	}
	return pair.Session
}

// p2Session starts a session like a P2 farm's: it deletes its locks as it ends,
// and leaves a lock delay.
func (f *fleet) p2Session() string {
	f.t.Helper()
	session, _, err := f.Client.Session().CreateNoChecks(&api.SessionEntry{Behavior: api.SessionBehaviorDelete, LockDelay: time.Second}, nil)
	if err != nil {
		f.t.Fatal(err)
	}
	return session
}

func (f *fleet) destroySession(session string) {
	f.t.Helper()
	if _, err := f.Client.Session().Destroy(session, nil); err != nil {
		f.t.Fatal(err)
	}
}

func TestFarmsShareSetsAndTakeOverOnSIGTERM(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	f.label("{}", "a")
	one := f.startFarm("--name", "one")
	f.startFarm("--name", "two")
	// Shares hang on random session ids: one farm gets all 24 once in 8 million runs.
	sets := names("set", 24)
	for _, id := range sets {
		f.Put("daemon_sets/"+id, spec(id, ""))
	}
	served := map[string]int{}
	for _, id := range sets {
		served[f.waitReason(ds(id), status.Starting, 1).Farm]++
	}
	if served["one"] == 0 || served["two"] == 0 {
		t.Fatalf("the sets are not shared: %v", served)
	}
	before := f.Snapshot("intent/")

	one.stop()
	sessions, _, err := f.Client.Session().List(nil)
	sessions = slices.DeleteFunc(sessions, func(s *api.SessionEntry) bool { return s.Name == "dsfarm-watches" }) // these hold no lock
	if err != nil || len(sessions) != 1 || sessions[0].Name != "dsfarm:two" {
		t.Errorf("a stopped farm must leave no session to expire, got %v, %v", sessions, err)
	}
	f.label("{}", "b")
	for _, id := range sets {
		f.waitStatus(ds(id), "two pods from farm two", func(st status.Status) bool { return st.Farm == "two" && st.Scheduled == 2 })
	}
	f.wantUntouched(before)
}

func TestFarmRejoinsAfterItsSessionIsDestroyed(t *testing.T) {
	t.Parallel()
	f, running := logsOn(t, []string{"a"})
	before := f.Snapshot("intent/")
	lost := f.holder("lock/daemon_sets/logs")
	f.destroySession(lost)
	f.label("role=web", "b")
	f.waitIntents("logship", "a", "b")
	if now := f.holder("lock/daemon_sets/logs"); now == "" || now == lost {
		t.Errorf("the lock's holder is %q, and was %q", now, lost)
	}
	running.waitPage("/metrics", http.StatusOK, "dsfarm_sessions_total 2\n")
	f.wantUntouched(before)
}

func TestSetLockedByP2IsLeftAlone(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	p2 := f.p2Session()
	if held, _, err := f.Client.KV().Acquire(&api.KVPair{Key: "lock/daemon_sets/logs", Session: p2}, nil); !held {
		t.Fatalf("take the lock: %v", err)
	}
	f.label("role=web", "a")
	f.apply(ds("logs"), spec("logship", "role=web"))
	f.startFarm()
	f.outlastRemovalDelay()
	if pods, st := f.intents("logship"), f.status(ds("logs")); len(pods) > 0 || st.State != "" {
		t.Fatalf("the farm served a set that it had not locked: %v, %+v", pods, st)
	}

	f.destroySession(p2)
	f.waitIntents("logship", "a")
}

func TestStolenLockFencesAWriteAlreadyOnItsWay(t *testing.T) {
	t.Parallel()
	f, running := logsOn(t, []string{"a"})
	const lock = "lock/daemon_sets/logs"
	thief := f.p2Session()
	steal := sync.OnceFunc(func() {
		if ok, _, _, err := f.Client.Txn().Txn(api.TxnOps{
			{KV: &api.KVTxnOp{Verb: api.KVDelete, Key: lock}},
			{KV: &api.KVTxnOp{Verb: api.KVLock, Key: lock, Session: thief}},
		}, nil); !ok {
			t.Errorf("steal the lock: %v", err)
		}
	})
	f.proxy.Set(testrig.Cut().When(func(r testrig.Request) bool {
		if r.IsTxn() && bytes.Contains(r.Body, []byte("intent/b/logship")) {
			steal()
		}
		return false
	}))
	f.label("role=web", "b")
	running.WaitForOutput("stopped serving")
	if pods := f.intents("logship"); !slices.Equal(pods, []string{"a"}) || f.holder(lock) != thief {
		t.Fatalf("the farm wrote without its lock: the pod is on %v", pods)
	}

	f.Delete(lock)
	f.waitIntents("logship", "a", "b")
}

func TestRemovalWhoseReplyIsLostCountsOnce(t *testing.T) {
	t.Parallel()
	f, _ := logsOn(t, []string{"a", "b", "c", "d"}, "max_removals: 2")
	f.proxy.Set(testrig.DropTxnReply().Times(1).When(func(r testrig.Request) bool { return bytes.Contains(r.Body, []byte("intent/a/logship")) }))
	f.label("{}", "a")
	f.waitIntents("logship", "b", "c", "d")
	f.label("{}", "b")
	f.waitIntents("logship", "c", "d")
	f.label("{}", "c")
	f.waitReason(ds("logs"), status.RemovalHeld, 1)
	if dropped := f.proxy.Stats().Faulted; dropped != 1 {
		t.Errorf("%d replies were dropped, want 1", dropped)
	}
}

func TestSettledFleetWritesNothing(t *testing.T) {
	t.Parallel()
	f, running := logsOn(t, []string{"a", "b"})
	f.waitReason(ds("logs"), status.Starting, 2)
	running.waitPage("/metrics", http.StatusOK, "dsfarm_leader 1\n")

	var writes, renewals atomic.Int32
	f.proxy.Set(testrig.Cut().When(func(r testrig.Request) bool {
		if strings.HasPrefix(r.Path, "/v1/session/renew/") {
			renewals.Add(1)
		} else if r.Method != http.MethodGet {
			writes.Add(1)
		}
		return false
	}))
	f.label(`{"role": "web"}`, "a") // the same labels in other words, to make the farm plan
	testrig.Eventually(t, "two renewals of the session", func() bool { return renewals.Load() >= 2 })
	if n := writes.Load(); n > 0 {
		t.Errorf("the farm made %d writes", n)
	}
}

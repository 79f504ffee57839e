package mirror_test

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/hashicorp/consul/api"

	"github.com/dsfarm/dsfarm/internal/consul"
	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/internal/testrig"
)

// behindProxy returns a mirror that has read the keys a, b and c through a proxy.
func behindProxy(t *testing.T, options ...testrig.ConsulOption) (*testrig.Consul, *testrig.Proxy, *replica) {
	t.Helper()
	server := testrig.StartConsul(t, options...)
	proxy := testrig.StartProxy(t, server)
	for _, name := range []string{"a", "b", "c"} {
		server.Put(tree+name, "1")
	}
	r := follow(t, consul.Config{Address: proxy.Addr})
	r.catchUp(t, server, "")
	r.drain()
	return server, proxy, r
}

func TestLyingListIsNotBelieved(t *testing.T) {
	t.Parallel()
	for name, change := range map[string]func(*testrig.Consul){
		"a new key":             func(c *testrig.Consul) { c.Put(tree+"d", "1") },
		"the first key changed": func(c *testrig.Consul) { c.Put(tree+"a", "2") },
		"the first key deleted": func(c *testrig.Consul) { c.Delete(tree + "a") },
		"the last key deleted":  func(c *testrig.Consul) { c.Delete(tree + "c") },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server, proxy, r := behindProxy(t)
			proxy.Set(testrig.EmptyList())
			change(server)
			if err := r.fault(t); !strings.Contains(err.Error(), "left out "+tree) {
				t.Errorf("the fault is %q", err)
			}
			proxy.Set(testrig.Pass())
			r.catchUp(t, server, "")
		})
	}
}

func TestOutageKeepsTheCopyAndFailsSync(t *testing.T) {
	t.Parallel()
	server, proxy, r := behindProxy(t)
	proxy.Set(testrig.Cut())
	server.Delete(tree + "a")
	if err := r.fault(t); !strings.Contains(err.Error(), "cannot reach Consul") {
		t.Errorf("the fault is %q", err)
	}
	if err := r.Sync(t.Context()); err == nil {
		t.Error("Sync succeeded without Consul")
	}
	proxy.Set(testrig.Pass())
	r.catchUp(t, server, "")
	if loaded, fault := r.Health(); !loaded || fault.Err != nil {
		t.Errorf("after the outage, Health gives %v, %v", loaded, fault)
	}
}

func TestRepliesWithALowerIndexAreUsed(t *testing.T) {
	t.Parallel()
	server, proxy, r := behindProxy(t)
	proxy.Set(testrig.LowerIndex())
	server.Put(tree+"a", "2")
	r.catchUp(t, server, "")
	if _, err := r.Commit(t.Context(), kv.Put(tree+"d", 0, nil)); err != nil {
		t.Fatal(err)
	}
	server.Delete(tree + "d")
	r.catchUp(t, server, "")
}

// A restore wakes a watch with the old data and index. Waiting on that index
// again would hide the restored data until the next write.
func TestRestoredSnapshotIsNoticed(t *testing.T) {
	t.Parallel()
	server, proxy, r := behindProxy(t, testrig.OnDisk())
	stream, _, err := server.Client.Snapshot().Save(nil)
	if err != nil {
		t.Fatal(err)
	}
	defer stream.Close()
	snapshot, err := io.ReadAll(stream)
	if err != nil {
		t.Fatal(err)
	}
	server.Put(tree+"b", "2")
	server.Put(tree+"d", "1")
	r.catchUp(t, server, "")
	testrig.Eventually(t, "the mirror to watch again", func() bool { return proxy.Stats().InFlight >= 1 })
	if err := server.Client.Snapshot().Restore(nil, bytes.NewReader(snapshot)); err != nil {
		t.Fatal(err)
	}
	r.catchUp(t, server, "")
}

func TestLostPermissionIsAFaultAndNotAnEmptyTree(t *testing.T) {
	t.Parallel()
	server := testrig.StartConsul(t, testrig.WithToken("root"),
		testrig.WithConfig(`{"primary_datacenter": "dc1", "acl": {"enabled": true, "default_policy": "deny", "tokens": {"master": "root"}}}`))
	server.Put(tree+"a", "1")
	server.Put(tree+"b", "1")
	policy, _, err := server.Client.ACL().PolicyCreate(&api.ACLPolicy{Name: "reader"}, nil)
	if err != nil {
		t.Fatal(err)
	}
	token, _, err := server.Client.ACL().TokenCreate(&api.ACLToken{Policies: []*api.ACLTokenPolicyLink{{ID: policy.ID}}}, nil)
	if err != nil {
		t.Fatal(err)
	}
	r := follow(t, consul.Config{Address: server.Addr, Token: token.SecretID})
	if err := r.fault(t); !errors.Is(err, consul.ErrDenied) {
		t.Fatalf("with no permission from the start, the fault is %v", err)
	}
	if loaded, _ := r.Health(); loaded {
		t.Fatal("a tree that cannot be read counts as loaded")
	}

	const readAll = `key_prefix "" { policy = "read" }`
	for _, rules := range []string{readAll, "", readAll, readAll + "\n" + `key "labels/node/b" { policy = "deny" }`} {
		policy.Rules = rules
		if _, _, err := server.Client.ACL().PolicyUpdate(policy, nil); err != nil {
			t.Fatal(err)
		}
		if rules == readAll {
			testrig.EventuallyNil(t, "a good read", func() error { return r.Sync(t.Context()) })
		} else if err := r.Sync(t.Context()); !errors.Is(err, consul.ErrDenied) {
			t.Errorf("under the rules %q, Sync gives %v", rules, err)
		}
		if err := r.differs(server, ""); err != nil {
			t.Errorf("under the rules %q: %v", rules, err)
		}
	}
}

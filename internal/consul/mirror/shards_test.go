package mirror_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/dsfarm/dsfarm/internal/consul"
	"github.com/dsfarm/dsfarm/internal/consul/mirror"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/internal/testrig"
)

// With shards of two keys and few watches, a short history cuts, joins, and moves
// watches about as a fleet of thousands would.
func TestShardedMirrorEqualsTheStoreAfterAnyChanges(t *testing.T) {
	t.Parallel()
	for name, shape := range map[string]mirror.Shape{"flat": {Share: 1, Prompt: true}, "flat, few watches": {}, "nested": {Nested: true}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := testrig.StartConsul(t)
			runs, mostShards := 0, 0
			rapid.Check(t, func(rt *rapid.T) {
				runs++
				prefix := keys.Prefix(fmt.Sprintf("run%d/", runs))
				limits := mirror.Limits{ShardKeys: 2, Watches: 1 + rapid.SampledFrom([]int{12, 3, 0}).Draw(rt, "watches")}
				r := followAs(t, consul.Config{Address: server.Addr, Prefix: prefix}, &shape, limits)
				defer r.stop()
				for step := range rapid.IntRange(15, 40).Draw(rt, "steps") {
					r.disturb(rt, server, prefix, strconv.Itoa(step))
					shards, watched := r.Shards()
					if mostShards = max(mostShards, shards); watched > max(1, limits.Watches-1) {
						rt.Fatalf("%d shards have a watch, with a limit of %d", watched, limits.Watches)
					}
				}
				r.catchUp(rt, server, prefix)
			})
			if mostShards < 5 {
				t.Errorf("no history had more than %d shards, so this proves little", mostShards)
			}
		})
	}
}

func (r *replica) disturb(rt *rapid.T, server *testrig.Consul, prefix keys.Prefix, value string) {
	name := rapid.StringMatching(`[abc][ab1.]{0,2}`)
	randomKey := func() string {
		return tree + name.Draw(rt, "name") + rapid.SampledFrom([]string{"", "/x", "/y"}).Draw(rt, "pod")
	}
	commit := func(ops ...kv.Op) {
		if _, err := r.Commit(rt.Context(), ops...); err != nil && !consul.IsConflict(err) {
			rt.Fatal(err)
		}
	}
	key := randomKey()
	switch rapid.SampledFrom([]string{
		"put many", "put", "commit", "wait", "delete", "delete inside", "put many", "commit delete", "sync key", "sync", "folder", "odd key", "delete tree", "delete parent",
	}).Draw(rt, "action") {
	case "put many":
		for range 6 {
			server.Put(prefix.Full(randomKey()), value)
		}
	case "put":
		server.Put(prefix.Full(key), value)
	case "commit":
		commit(kv.Replace(kv.Entry{Key: key, ModifyIndex: r.entry(key).ModifyIndex}, []byte(value)))
	case "delete":
		server.Delete(prefix.Full(r.someKey(key)))
	case "commit delete":
		key = r.someKey(key)
		commit(kv.Remove(key, r.entry(key).ModifyIndex))
	case "folder":
		server.Put(prefix.Full(key+"/"), "")
	case "odd key":
		server.Put(prefix.Full(tree+"a z"), value)
	case "delete inside":
		server.DeleteTree(prefix.Full(key[:len(tree)+rapid.IntRange(1, len(key)-len(tree)).Draw(rt, "letters")]))
	case "delete tree":
		server.DeleteTree(prefix.Full(tree))
	case "delete parent":
		server.DeleteTree(prefix.Full("labels/"))
	case "sync key":
		if err := r.Sync(rt.Context(), key); err != nil || uint64(r.entry(key).ModifyIndex) != server.Index(prefix.Full(key)) {
			rt.Fatalf("straight after Sync of %s: %v, and index %d", key, err, r.entry(key).ModifyIndex)
		}
	case "sync":
		if err := r.Sync(rt.Context()); err != nil {
			rt.Fatal(err)
		}
		if err := r.differs(server, prefix); err != nil {
			rt.Fatalf("straight after Sync: %v", err)
		}
	case "wait":
		r.catchUp(rt, server, prefix)
	}
}

// someKey returns the first known key from a given one on, or else that one.
func (r *replica) someKey(from string) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	best := ""
	for key := range r.entries {
		if key >= from && (best == "" || key < best) {
			best = key
		}
	}
	if best == "" {
		return from
	}
	return best
}

// cutUp returns a mirror of 600 keys in shards of ten, through a proxy.
func cutUp(t *testing.T, watches int) (*testrig.Consul, *testrig.Proxy, *replica) {
	t.Helper()
	server := testrig.StartConsul(t)
	proxy := testrig.StartProxy(t, server)
	for i := range 600 {
		server.Put(fmt.Sprintf("%sweb%03d", tree, i), strings.Repeat("x", 500))
	}
	r := followAs(t, consul.Config{Address: proxy.Addr}, &mirror.Shape{}, mirror.Limits{ShardKeys: 10, Watches: watches})
	r.catchUp(t, server, "")
	if err := r.Loaded(t.Context()); err != nil {
		t.Fatal(err)
	}
	r.drain()
	return server, proxy, r
}

func TestAChangeCostsItsShardAndTheNames(t *testing.T) {
	t.Parallel()
	for _, watches := range []int{100, 2} {
		server, proxy, r := cutUp(t, watches)
		load := proxy.Stats().ResponseBytes
		server.Put(tree+"web314", "changed")
		r.catchUp(t, server, "")
		if stats := proxy.Stats(); stats.ResponseBytes-load > load/5 || stats.InFlight > watches+2 {
			t.Errorf("with %d watches, the first read took %d bytes, and then one change %+v", watches, load, stats)
		}
	}
}

func TestLyingListsEmptyNoShard(t *testing.T) {
	t.Parallel()
	server, proxy, r := cutUp(t, 10)
	proxy.Set(testrig.EmptyList())
	server.Put(tree+"new", "1")
	if err := r.fault(t); !strings.Contains(err.Error(), "left out "+tree) {
		t.Errorf("the fault is %q", err)
	}
	proxy.Set(testrig.Pass())
	r.catchUp(t, server, "")
}

// Consul keeps the connection of a cancelled watch until the watch times out, and
// refuses an address that has too many.
func TestSyncsUseUpNoConnections(t *testing.T) {
	t.Parallel()
	for _, shape := range []*mirror.Shape{nil, {Share: 1}} {
		server := testrig.StartConsul(t, testrig.WithConfig(`{"limits": {"http_max_conns_per_client": 25}}`))
		for i := range 5 {
			server.Put(fmt.Sprint(tree, i), "1")
		}
		r := followAs(t, consul.Config{Address: server.Addr}, shape, mirror.Limits{ShardKeys: 1, Watches: 10})
		for i := range 60 {
			if err := r.Sync(t.Context()); err != nil {
				t.Fatalf("sync %d: %v", i, err)
			}
			server.Put("elsewhere", fmt.Sprint(i))
		}
	}
}

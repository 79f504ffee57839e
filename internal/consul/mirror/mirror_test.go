package mirror_test

import (
	"fmt"
	"strconv"
	"testing"

	"pgregory.net/rapid"

	"github.com/dsfarm/dsfarm/internal/consul"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/internal/testrig"
)

func TestMirrorEqualsTheStoreAfterAnyChanges(t *testing.T) {
	t.Parallel()
	server := testrig.StartConsul(t)
	runs := 0
	rapid.Check(t, func(rt *rapid.T) {
		runs++
		prefix := keys.Prefix(fmt.Sprintf("run%d/", runs))
		r := follow(t, consul.Config{Address: server.Addr, Prefix: prefix})
		defer r.stop()
		commit := func(op kv.Op) {
			if _, err := r.Commit(t.Context(), op); err != nil && !consul.IsConflict(err) {
				rt.Fatal(err)
			}
		}
		actions := rapid.SampledFrom([]string{"put", "put", "commit", "commit", "delete", "commit delete", "folder", "delete tree", "delete parent", "sync", "wait"})
		for step := range rapid.IntRange(5, 25).Draw(rt, "steps") {
			key, value := tree+rapid.SampledFrom([]string{"a", "a1", "b", "c/d", "z"}).Draw(rt, "key"), strconv.Itoa(step)
			switch actions.Draw(rt, "action") {
			case "put":
				server.Put(prefix.Full(key), value)
			case "commit":
				commit(kv.Replace(kv.Entry{Key: key, ModifyIndex: r.entry(key).ModifyIndex}, []byte(value)))
			case "delete":
				server.Delete(prefix.Full(key))
			case "commit delete":
				commit(kv.Remove(key, r.entry(key).ModifyIndex))
			case "folder":
				server.Put(prefix.Full(key+"/"), "")
			case "delete tree":
				server.DeleteTree(prefix.Full(tree))
			case "delete parent":
				server.DeleteTree(prefix.Full("labels/"))
			case "sync":
				if err := r.Sync(t.Context(), key); err != nil {
					rt.Fatal(err)
				}
				if err := r.differs(server, prefix); err != nil {
					rt.Fatalf("straight after Sync: %v", err)
				}
			case "wait":
				r.catchUp(rt, server, prefix)
			}
		}
		r.catchUp(rt, server, prefix)
	})
}

func TestSinkHearsOfEachChangeOnceAndTogether(t *testing.T) {
	t.Parallel()
	server := testrig.StartConsul(t)
	for _, name := range []string{"a", "b", "c"} {
		server.Put(tree+name, "1")
	}
	r := follow(t, consul.Config{Address: server.Addr})
	wantCall := func(what string, size int) {
		t.Helper()
		if err := r.Sync(t.Context()); err != nil {
			t.Fatal(err)
		}
		if calls := r.drain(); len(calls) != 1 || len(calls[0]) != size {
			t.Errorf("%s: want one call with %d entries, got %+v", what, size, calls)
		}
	}
	wantCall("the first read", 3)
	server.Put(tree+"b", "2")
	wantCall("a put", 1)
	if _, err := r.Commit(t.Context(), kv.Put(tree+"d", 0, nil), kv.Remove(tree+"a", r.entry(tree+"a").ModifyIndex), kv.Put("elsewhere", 0, nil)); err != nil {
		t.Fatal(err)
	}
	wantCall("a commit", 2)
	server.DeleteTree(tree)
	wantCall("a recursive delete", 3)
}

func TestCommitReachesTheSinkWithoutARead(t *testing.T) {
	t.Parallel()
	server := testrig.StartConsul(t)
	proxy := testrig.StartProxy(t, server)
	server.Put(tree+"a", "1")
	r := follow(t, consul.Config{Address: proxy.Addr})
	r.catchUp(t, server, "")
	proxy.Set(testrig.Cut().When(func(r testrig.Request) bool { return !r.IsTxn() }))
	if _, err := r.Commit(t.Context(), kv.Put(tree+"b", 0, []byte("1")), kv.Remove(tree+"a", r.entry(tree+"a").ModifyIndex)); err != nil {
		t.Fatal(err)
	}
	if err := r.differs(server, ""); err != nil {
		t.Error(err)
	}
}

// With an older tombstone under the tree, the index of its list does not rise
// when a parent is deleted, so Consul leaves the watch asleep.
func TestDeleteOfAParentIsNoticed(t *testing.T) {
	t.Parallel()
	server := testrig.StartConsul(t)
	server.Put(tree+"old", "1")
	server.Delete(tree + "old")
	server.Put(tree+"a", "1")
	r := follow(t, consul.Config{Address: server.Addr})
	r.catchUp(t, server, "")
	server.DeleteTree("labels/")
	r.catchUp(t, server, "")

	// Again, for a key that only Commit has told of.
	for range 4 {
		if err := r.Sync(t.Context()); err != nil {
			t.Fatal(err)
		}
		if _, err := r.Commit(t.Context(), kv.Put(tree+"b", 0, nil)); err != nil {
			t.Fatal(err)
		}
		server.DeleteTree("labels/")
		r.catchUp(t, server, "")
	}
}

// Only a transaction can write or delete these keys. A single read cannot reach them.
func TestKeysThatCannotBeReadAloneComeAndGo(t *testing.T) {
	t.Parallel()
	server := testrig.StartConsul(t)
	server.Put(tree+"z", "1")
	r := follow(t, consul.Config{Address: server.Addr})
	other, err := consul.New(consul.Config{Address: server.Addr})
	if err != nil {
		t.Fatal(err)
	}
	defer other.Close()
	for _, name := range []string{"/a", "..", "./a", "a\x01", "a b?c#%"} {
		for _, verb := range []kv.Verb{kv.Set, kv.Delete} {
			if _, err := other.Txn(t.Context(), kv.Op{Verb: verb, Key: tree + name}); err != nil {
				t.Fatal(err)
			}
			if err := r.Sync(t.Context()); err != nil {
				t.Fatalf("after %s of %q: %v", verb, name, err)
			}
			r.catchUp(t, server, "")
		}
	}
}

package mirror_test

import (
	"context"
	"testing"

	"github.com/dsfarm/dsfarm/internal/consul"
	"github.com/dsfarm/dsfarm/internal/consul/mirror"
	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/internal/testrig"
)

// race is a mirror whose replies a test puts out of order. Its tree has an old
// tombstone, so a delete of the parent takes the tree's index back to that.
type race struct {
	*replica
	t      *testing.T
	server *testrig.Consul
	proxy  *testrig.Proxy
}

func startRace(t *testing.T, shape *mirror.Shape, names ...string) race {
	t.Helper()
	server := testrig.StartConsul(t)
	server.Put(tree+"old", "1")
	server.Delete(tree + "old")
	for _, name := range names {
		server.Put(tree+name, "1")
	}
	proxy := testrig.StartProxy(t, server)
	// The watchdog's probes would start sweeps of their own.
	proxy.Set(testrig.Delay(testrig.Deadline).When(func(r testrig.Request) bool { return !r.IsTxn() && len(r.Query) == 0 }))
	r := followAs(t, consul.Config{Address: proxy.Addr}, shape, mirror.Limits{ShardKeys: 2})
	testrig.Eventually(t, "the first read", func() bool {
		loaded, _ := r.Health()
		return loaded
	})
	return race{r, t, server, proxy}
}

func isWatch(r testrig.Request) bool     { return r.Query.Has("recurse") && r.Query.Has("index") }
func isPlainList(r testrig.Request) bool { return r.Query.Has("recurse") && !r.Query.Has("index") }
func isNames(r testrig.Request) bool     { return r.Query.Has("keys") && r.Path == "/v1/kv/"+tree }

// begin starts a call, and returns a function that waits for it to succeed.
func (r race) begin(call func(context.Context) error) (finish func()) {
	result := make(chan error, 1)
	go func() {
		ctx, cancel := context.WithTimeout(r.t.Context(), patience)
		defer cancel()
		result <- call(ctx)
	}()
	return func() {
		r.t.Helper()
		err := <-result
		if err != nil {
			r.t.Fatal(err)
		}
	}
}

func (r race) beginSync(prefixes ...string) (finish func()) {
	return r.begin(func(ctx context.Context) error { return r.Sync(ctx, prefixes...) })
}

func (r race) beginCommit(key string) (finish func()) {
	return r.begin(func(ctx context.Context) error {
		_, err := r.Commit(ctx, kv.Put(key, 0, []byte("1")))
		return err
	})
}

func (r race) sync()             { r.beginSync()() }
func (r race) commit(key string) { r.beginCommit(key)() }

func (r race) wantEqual() {
	r.t.Helper()
	err := r.differs(r.server, "")
	if err != nil {
		r.t.Error(err)
	}
}

// wantNoNewsOf fails if the sink has been told, since the last drain, that a key exists.
func (r race) wantNoNewsOf(key string) {
	r.t.Helper()
	for _, call := range r.drain() {
		for _, entry := range call {
			if entry.Key == key && entry.Exists() {
				r.t.Errorf("%s was deleted before Sync, and came back after it", key)
			}
		}
	}
}

func TestLateListBringsNoKeyBackAfterSync(t *testing.T) {
	t.Parallel()
	r := startRace(t, nil)
	watch := r.proxy.HoldReply(isWatch)
	r.server.Put(tree+"a", "1")
	watch.Await()
	r.server.DeleteTree("labels/")
	r.sync()

	watch.Release()
	// Only the watch's next read can bring this key.
	r.server.Put(tree+"b", "1")
	r.catchUp(t, r.server, "")
	r.wantNoNewsOf(tree + "a")
}

// A sweep does not list a shard that has no names and had no keys.
func TestLateListBringsNoKeyBackToAShardThatSyncSkipped(t *testing.T) {
	t.Parallel()
	r := startRace(t, &mirror.Shape{}, "a1", "a2", "b1", "b2", "c1", "c2")
	scout := r.proxy.HoldReply(isNames)
	r.server.DeleteTree(tree + "a")
	scout.Await()
	r.sync()
	r.drain()

	list := r.proxy.HoldReply(func(req testrig.Request) bool {
		return isPlainList(req) && req.Under(tree+"a")
	})
	r.server.Put(tree+"a1", "2")
	finishList := r.beginSync(tree + "a1")
	list.Await()
	r.server.Delete(tree + "a1")
	r.sync()

	list.Release()
	finishList()
	r.wantNoNewsOf(tree + "a1")
}

// Both lists are empty and have one index, but only Sync's is later than the commit.
func TestSyncDropsADeletedCommitThoughAnOlderListCameFirst(t *testing.T) {
	t.Parallel()
	r := startRace(t, nil, "a")
	watch := r.proxy.HoldReply(isWatch)
	r.server.DeleteTree(tree)
	watch.Await()
	r.commit(tree + "b")
	r.server.DeleteTree("labels/")
	list := r.proxy.HoldReply(isPlainList)
	finishSync := r.beginSync()
	list.Await()

	nextWatch := r.proxy.HoldReply(testrig.Request.IsList)
	watch.Release()
	nextWatch.Await()
	list.Release()
	finishSync()
	r.wantEqual()
}

// holdCommit commits a key, and keeps back both the reply and the watch's news of it.
func (r race) holdCommit(key string) (finish func()) {
	watch, reply := r.proxy.HoldReply(isWatch), r.proxy.HoldReply(testrig.Request.IsTxn)
	finishCommit := r.beginCommit(key)
	watch.Await()
	reply.Await()
	return func() {
		reply.Release()
		finishCommit()
	}
}

func TestLateCommitBringsNoKeyBackAfterSync(t *testing.T) {
	t.Parallel()
	r := startRace(t, nil)
	finishCommit := r.holdCommit(tree + "a")
	r.server.DeleteTree("labels/")
	r.sync()
	finishCommit()
	r.wantEqual()
}

func TestLateCommitBringsNoKeyBackOutsideEveryShard(t *testing.T) {
	t.Parallel()
	r := startRace(t, &mirror.Shape{}, "a1", "a2", "b1", "b2")
	scout, reply := r.proxy.HoldReply(isNames), r.proxy.HoldReply(testrig.Request.IsTxn)
	finishCommit := r.beginCommit(tree + "z")
	scout.Await()
	reply.Await()
	r.server.Delete(tree + "z")
	r.sync()
	reply.Release()
	finishCommit()
	r.wantEqual()
}

func TestSyncDropsADeletedCommitWhoseReplyCameMeanwhile(t *testing.T) {
	t.Parallel()
	r := startRace(t, nil)
	finishCommit := r.holdCommit(tree + "a")
	r.server.DeleteTree("labels/")
	list := r.proxy.HoldReply(isPlainList)
	finishSync := r.beginSync()
	list.Await()
	finishCommit()
	list.Release()
	finishSync()
	r.wantEqual()
}

func TestCommitReachesTheSinkThoughAnEmptyListCameMeanwhile(t *testing.T) {
	t.Parallel()
	r := startRace(t, nil)
	list := r.proxy.HoldReply(isPlainList)
	finishSync := r.beginSync()
	list.Await()
	finishCommit := r.holdCommit(tree + "a")
	list.Release()
	finishSync()
	finishCommit()
	r.wantEqual()
}

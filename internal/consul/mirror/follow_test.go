package mirror_test

import (
	"context"
	"fmt"
	"io"
	"sync"
	"testing"

	"github.com/sirupsen/logrus"

	"github.com/dsfarm/dsfarm/internal/consul"
	"github.com/dsfarm/dsfarm/internal/consul/mirror"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/internal/testrig"
)

func TestANewNameIsFoundInTheTreeThatFollowsWithNoSweep(t *testing.T) {
	t.Parallel()
	const records = "dsfarm/nodes/"
	server := testrig.StartConsul(t)
	proxy := testrig.StartProxy(t, server)
	for _, name := range []string{"a1", "a2", "b1", "b2"} {
		server.Put(records+name, "1")
	}
	client, err := consul.New(consul.Config{Address: proxy.Addr})
	if err != nil {
		t.Fatal(err)
	}
	quiet := logrus.New()
	quiet.SetOutput(io.Discard)
	var exists sync.Map
	m := mirror.New(mirror.Config{
		Client: client, Log: quiet, Limits: mirror.Limits{ShardKeys: 2},
		Trees: []keys.Tree{tree, records}, Large: map[keys.Tree]mirror.Shape{records: {Follows: tree}},
		Sink: func(changes []kv.Entry) {
			for _, entry := range changes {
				exists.Store(entry.Key, entry.Exists())
			}
		},
	})
	ctx, cancel := context.WithCancel(t.Context())
	var group sync.WaitGroup
	defer group.Wait()
	defer cancel()
	group.Go(func() { m.Run(ctx) })
	if err := m.Loaded(ctx); err != nil {
		t.Fatal(err)
	}
	await := func(name string, want bool) {
		t.Helper()
		testrig.Eventually(t, fmt.Sprintf("the existence of %s to be %t", name, want), func() bool {
			got, _ := exists.Load(records + name)
			return got == want
		})
	}

	// The tree's names are read by one request at a time, so this stops its sweeps.
	hold := proxy.HoldReply(func(r testrig.Request) bool { return r.Path == "/v1/kv/"+records && r.IsList() })
	server.Put(records+"a1", "2")
	hold.Await()
	for _, name := range []string{"b3", "z1"} { // in a shard, and outside all
		server.Put(records+name, "1")
		server.Put(tree+name, "{}")
		await(name, true)
	}

	// The held names lack both, which must not pass for their deletion.
	hold.Release()
	server.Put(records+"c1", "1")
	await("c1", true)
	await("z1", true)
	server.Delete(records + "z1")
	await("z1", false)
}

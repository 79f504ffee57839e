package mirror_test

import (
	"context"
	"flag"
	"fmt"
	"io"
	"log"
	"maps"
	"sync"
	"testing"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/dsfarm/dsfarm/internal/consul"
	"github.com/dsfarm/dsfarm/internal/consul/mirror"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/internal/testrig"
)

// TestMain makes the property test repeatable. Flags on the command line still win.
func TestMain(m *testing.M) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "25", "rapid.nofailfile": "true", "rapid.shrinktime": "1s"} {
		if err := flag.Set(name, value); err != nil {
			log.Fatal(err)
		}
	}
	m.Run()
}

const tree = "labels/node/"

// patience is well short of the resync, which would hide a watch that sleeps.
const patience = 20 * time.Second

// replica is a running mirror of tree, and all that its sink has been told.
type replica struct {
	*mirror.Mirror
	stop func()

	mu      sync.Mutex
	entries map[string]kv.Entry
	calls   [][]kv.Entry
}

func follow(t *testing.T, cfg consul.Config) *replica {
	t.Helper()
	return followAs(t, cfg, nil, mirror.Limits{})
}

// followAs cuts the tree into shards, if it is given a shape.
func followAs(t *testing.T, cfg consul.Config, shape *mirror.Shape, limits mirror.Limits) *replica {
	t.Helper()
	large := map[keys.Tree]mirror.Shape{}
	if shape != nil {
		large[tree] = *shape
	}
	client, err := consul.New(cfg)
	if err != nil {
		t.Fatal(err)
	}
	quiet := logrus.New()
	quiet.SetOutput(io.Discard)
	r := &replica{entries: map[string]kv.Entry{}}
	r.Mirror = mirror.New(mirror.Config{Client: client, Trees: []keys.Tree{tree}, Large: large, Limits: limits, Log: quiet, Sink: func(changes []kv.Entry) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.calls = append(r.calls, changes)
		for _, entry := range changes {
			delete(r.entries, entry.Key)
			if entry.Exists() {
				r.entries[entry.Key] = entry
			}
		}
	}})
	ctx, cancel := context.WithCancel(t.Context())
	var group sync.WaitGroup
	group.Go(func() { r.Run(ctx) })
	r.stop = func() {
		cancel()
		group.Wait()
		client.Close()
	}
	t.Cleanup(r.stop)
	return r
}

func (r *replica) entry(key string) kv.Entry {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.entries[key]
}

// drain returns the sink's calls since the last drain.
func (r *replica) drain() (calls [][]kv.Entry) {
	r.mu.Lock()
	defer r.mu.Unlock()
	calls, r.calls = r.calls, nil
	return calls
}

// differs compares the replica with the store.
func (r *replica) differs(server *testrig.Consul, prefix keys.Prefix) error {
	pairs, _, err := server.Client.KV().List(prefix.Full(tree), nil)
	if err != nil {
		return err
	}
	got, want := map[string]string{}, map[string]string{}
	for _, pair := range pairs {
		if !keys.IsFolder(pair.Key) {
			want[pair.Key] = fmt.Sprintf("%s@%d-%d", pair.Value, pair.CreateIndex, pair.ModifyIndex)
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for key, entry := range r.entries {
		got[prefix.Full(key)] = fmt.Sprintf("%s@%d-%d", entry.Value, entry.CreateIndex, entry.ModifyIndex)
	}
	if !maps.Equal(got, want) {
		return fmt.Errorf("the mirror has %v, and the store %v", got, want)
	}
	return nil
}

type failer interface {
	Helper()
	Fatal(...any)
}

// catchUp waits, without prompting the mirror, until it equals the store.
func (r *replica) catchUp(t failer, server *testrig.Consul, prefix keys.Prefix) {
	t.Helper()
	for end := time.Now().Add(patience); ; time.Sleep(5 * time.Millisecond) {
		err := r.differs(server, prefix)
		if err == nil {
			return
		}
		if time.Now().After(end) {
			t.Fatal(err)
		}
	}
}

// fault waits until the mirror reports one. It fails the test if the sink is
// called first.
func (r *replica) fault(t *testing.T) (err error) {
	t.Helper()
	testrig.Eventually(t, "a fault", func() bool {
		if calls := r.drain(); len(calls) > 0 {
			t.Fatalf("the sink was told %+v", calls)
		}
		_, fault := r.Health()
		err = fault.Err
		return err != nil
	})
	return err
}

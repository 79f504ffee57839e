//go:build chaos

package chaos

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/hashicorp/consul/api"

	"github.com/dsfarm/dsfarm/integration/chaos/check"
	"github.com/dsfarm/dsfarm/internal/testrig"
)

var nodes = []string{"n1", "n2", "n3", "n4", "n5"}

// world is the fleet of one chaos run.
type world struct {
	t             *testing.T
	binary, dir   string
	consul        *testrig.Cluster
	client        *testrig.ClientAgent
	pager         *testrig.Pager
	farms, agents []*member
	// spot is a node that is now and then terminated, and replaced by another.
	spot *member
	// direct is the environment for a way to Consul that no fault touches.
	direct     []string
	transcript *transcript
	operator   *operator

	// gate keeps the farms' writes out while a snapshot is saved or restored, so
	// that the transcript knows on which side of it each one fell.
	gate sync.RWMutex
	// faults holds the faults that have yet to heal.
	faults                sync.WaitGroup
	consulBusy, pagerBusy sync.Mutex

	began             time.Time
	setupRequests     int
	saved             snapshot
	restores, outages int
}

func newWorld(t *testing.T, binary string, seed uint64) *world {
	dir := logDir(t)
	history, err := os.Create(filepath.Join(dir, "history.log"))
	must(t, err)
	t.Cleanup(func() { _ = history.Close() })
	w := &world{t: t, binary: binary, dir: dir, consul: testrig.StartCluster(t, dir), pager: testrig.StartPager(t), transcript: newTranscript(dir, history)}
	w.operator = newOperator(w, seed)
	w.await("Consul to take a write", testrig.Deadline, func() error { return w.apply(put(divider, "")) })
	w.client = w.consul.StartClient(t)

	config := filepath.Join(dir, "farm.yaml")
	must(t, os.WriteFile(filepath.Join(dir, "pd.key"), []byte(testrig.RoutingKey), 0o600))
	must(t, os.WriteFile(config, fmt.Appendf(nil, "alerts: {pagerduty: {routing_key_file: pd.key, url: %q}}", w.pager.URL), 0o600))
	// The second member of each kind goes through the client agent, and the third over TLS.
	for i, name := range []string{"farm1", "farm2", "farm3"} {
		way := w.newWay(i, func(via http.RoundTripper) http.RoundTripper { return witness{w, name, via} })
		farm := startFarm(t, binary, dir, name, way.env(), "--config", config)
		farm.way, w.farms = way, append(w.farms, farm)
	}
	for i, node := range nodes {
		way := w.newWay(i, func(via http.RoundTripper) http.RoundTripper { return via })
		agent := startAgent(t, binary, dir, node, way.env())
		agent.way, w.agents = way, append(w.agents, agent)
	}
	w.direct = w.consul.StartProxy(t, w.consul).Env()
	w.startSpot()
	return w
}

func (w *world) members() []*member { return slices.Concat(w.farms, w.agents) }

func put(key, value string) check.Op { return check.Op{Verb: "set", Key: key, Value: []byte(value)} }

func remove(key string) check.Op { return check.Op{Verb: "delete", Key: key} }

// apply commits the operator's own transaction, which passes no proxy.
func (w *world) apply(ops ...check.Op) error {
	response, err := w.txn(ops)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != 200 {
		return errors.New(response.Status)
	}
	return nil
}

func (w *world) read(prefix string) (check.Store, error) {
	pairs, _, err := w.consul.Client.KV().List(prefix, &api.QueryOptions{RequireConsistent: true})
	store := check.Store{}
	for _, p := range pairs {
		store[p.Key] = check.Entry{Value: p.Value, Session: p.Session, Flags: p.Flags, CreateIndex: p.CreateIndex, ModifyIndex: p.ModifyIndex}
	}
	return store, err
}

// poll returns nil once try does, and otherwise its last error.
func poll(limit time.Duration, try func() error) error {
	for end := time.Now().Add(limit); ; time.Sleep(250 * time.Millisecond) {
		if err := try(); err == nil || time.Now().After(end) {
			return err
		}
	}
}

// await is for what the run needs in order to go on.
func (w *world) await(what string, limit time.Duration, try func() error) {
	w.t.Helper()
	if err := poll(limit, try); err != nil {
		w.t.Fatalf("waited %s for %s: %v", limit, what, err)
	}
}

// incidents counts the pager's incidents, and lists the open ones in order.
func (w *world) incidents() (counts map[check.Alert]int, open []check.Alert) {
	counts = map[check.Alert]int{}
	for _, incident := range w.pager.Incidents() {
		alert := check.Alert(strings.SplitN(incident.Key, "/", 3)[2])
		counts[alert]++
		if incident.Open {
			open = append(open, alert)
		}
	}
	slices.Sort(open)
	return counts, open
}

// every calls step at intervals until the function that it returns is called.
func every(interval time.Duration, step func()) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var group sync.WaitGroup
	group.Go(func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-time.After(interval):
				step()
			}
		}
	})
	return func() { cancel(); group.Wait() }
}

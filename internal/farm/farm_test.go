package farm_test

import (
	"context"
	"fmt"
	"maps"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sirupsen/logrus"
	"go.uber.org/goleak"

	"github.com/dsfarm/dsfarm/internal/base/metrics"
	"github.com/dsfarm/dsfarm/internal/consul"
	"github.com/dsfarm/dsfarm/internal/farm"
	"github.com/dsfarm/dsfarm/internal/spec/farmconfig"
	"github.com/dsfarm/dsfarm/internal/store/alertbook"
	"github.com/dsfarm/dsfarm/internal/testrig"
	"github.com/dsfarm/dsfarm/pkg/alerting"
)

// start runs a farm until stop is called or the test ends.
func start(t *testing.T, cfg farm.Config) (f *farm.Farm, stop func()) {
	t.Helper()
	log := logrus.New()
	log.SetOutput(t.Output())
	cfg.Log, cfg.Metrics = log.WithField("farm", cfg.Name), metrics.New()
	f, err := farm.New(cfg)
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan error)
	go func() { done <- f.Run(ctx) }()
	stop = sync.OnceFunc(func() {
		cancel()
		if err := <-done; err != nil {
			t.Errorf("Run gives %v", err)
		}
	})
	t.Cleanup(stop)
	return f, stop
}

func paging(t *testing.T, pager *testrig.Pager) farmconfig.Config {
	t.Helper()
	sender, err := alerting.NewPagerDuty(alerting.PagerDutyConfig{RoutingKey: testrig.RoutingKey, URL: pager.URL})
	if err != nil {
		t.Fatal(err)
	}
	to := alertbook.Destination{ID: "pager", Name: sender.Name()}
	return farmconfig.Config{Senders: []farmconfig.Sender{{Sender: sender, To: to}}, Routing: alertbook.Routing{Default: []alertbook.Destination{to}}}
}

// putSets stores a node, and sets that each put a pod on it.
func putSets(server *testrig.Consul, count int) {
	server.Put("labels/node/a", "{}")
	for i := range count {
		server.Put(fmt.Sprint("daemon_sets/set", i), fmt.Sprintf(`{node_selector: "", manifest: {id: pod%d}}`, i))
	}
}

func TestOutagePagesOnceForAllFarmsAndResolves(t *testing.T) {
	t.Parallel()
	server, pager := testrig.StartConsul(t), testrig.StartPager(t)
	proxy := testrig.StartProxy(t, server)
	server.Put("dsfarm/cluster", `{"format":1,"id":"c1"}`)
	for _, name := range []string{"one", "two"} {
		f, _ := start(t, farm.Config{Name: name, Consul: consul.Config{Address: proxy.Addr}, File: paging(t, pager), Timing: farm.Timing{Outage: 500 * time.Millisecond}})
		testrig.EventuallyNil(t, "the farm to be ready", f.Ready)
	}
	proxy.Set(testrig.Cut())
	testrig.Eventually(t, "the page to be repeated", func() bool { return pager.Requests() >= 4 })
	got := pager.Incidents()
	if len(got) != 1 || got[0].Key != "dsfarm/c1/consul_unreachable" || got[0].Severity != "critical" || !strings.Contains(got[0].Summary, proxy.Addr) {
		t.Errorf("the incidents are %+v", got)
	}
	proxy.Set(testrig.Pass())
	testrig.Eventually(t, "the page to be resolved", func() bool { return len(pager.Open()) == 0 })
}

func TestFarmThatWasNeverLetInPagesUnderConsulsAddress(t *testing.T) {
	t.Parallel()
	pager, proxy := testrig.StartPager(t), testrig.StartProxy(t, testrig.StartConsul(t))
	proxy.Set(testrig.Status(403))
	start(t, farm.Config{Name: "one", Consul: consul.Config{Address: proxy.Addr}, File: paging(t, pager), Timing: farm.Timing{Outage: 200 * time.Millisecond}})
	testrig.Eventually(t, "a page", func() bool { return len(pager.Open()) > 0 })
	if got := pager.Open()[0]; got.Key != "dsfarm/"+proxy.Addr+"/consul_unreachable" || !strings.Contains(got.Summary, "denied permission") {
		t.Errorf("the incident is %+v", got)
	}
	proxy.Set(testrig.Pass())
	testrig.Eventually(t, "the page to be resolved", func() bool { return len(pager.Open()) == 0 })
}

func TestNewFarmIsHandedItsShareAfterProbation(t *testing.T) {
	t.Parallel()
	const sets = 24 // one farm's share is all of them once in 8 million runs
	server := testrig.StartConsul(t)
	putSets(server, sets)
	cfg := farm.Config{Name: "old", Consul: consul.Config{Address: server.Addr}, Timing: farm.Timing{Probation: 300 * time.Millisecond}}
	start(t, cfg)
	served := func(name string) int {
		return strings.Count(server.CLI("kv", "get", "-recurse", "dsfarm/status/"), `"farm": "`+name+`"`)
	}
	testrig.Eventually(t, "the old farm to serve every set", func() bool { return served("old") == sets && len(server.Keys("intent/")) == sets })
	before := server.Snapshot("intent/")

	cfg.Name = "new"
	start(t, cfg)
	testrig.Eventually(t, "the new farm to get a share", func() bool { return served("new") > 0 })
	server.Put("labels/node/b", "{}")
	testrig.Eventually(t, "every set to be served still", func() bool { return len(server.Keys("intent/b/")) == sets })
	if served("old") == 0 || !maps.Equal(server.Snapshot("intent/a/"), before) {
		t.Errorf("the old farm kept %d sets, and the intents went from %v to %v", served("old"), before, server.Snapshot("intent/a/"))
	}
}

// Not parallel: goleak sees every goroutine of the process.
func TestRunLeavesNoGoroutineAndNoLock(t *testing.T) {
	server := testrig.StartConsul(t)
	putSets(server, 3)
	others := goleak.IgnoreCurrent()
	_, stop := start(t, farm.Config{Name: "one", Consul: consul.Config{Address: server.Addr}})
	testrig.Eventually(t, "the sets to be served", func() bool { return len(server.Keys("dsfarm/status/")) == 3 && server.Index("dsfarm/leader") != 0 })
	stop()
	for _, prefix := range []string{"lock/", "dsfarm/leader", "dsfarm/farms/"} {
		if left := server.Keys(prefix); len(left) > 0 {
			t.Errorf("a stopped farm left %v", left)
		}
	}
	goleak.VerifyNone(t, others)
}

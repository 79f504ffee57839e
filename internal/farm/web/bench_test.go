package web_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/hashicorp/consul/api"
	"github.com/sirupsen/logrus"

	"github.com/dsfarm/dsfarm/internal/consul"
	"github.com/dsfarm/dsfarm/internal/farm"
	"github.com/dsfarm/dsfarm/internal/farm/web"
	"github.com/dsfarm/dsfarm/internal/testrig"
)

// BenchmarkOpenTabs reports the whole farm's CPU, as a percentage of one core,
// while tabs poll the overview of 10,000 nodes. Run it with -benchtime 1x.
func BenchmarkOpenTabs(b *testing.B) {
	for _, size := range []struct{ sets, groups int }{{20, 1}, {1000, 1000}} {
		b.Run(fmt.Sprint("sets=", size.sets), func(b *testing.B) {
			url := startSettledFarm(b, size.sets, size.groups)
			for _, tabs := range []int{0, 1, 50} {
				b.ReportMetric(watch(b, url, tabs), fmt.Sprintf("%%cpu/%dtabs", tabs))
			}
		})
	}
}

// startSettledFarm splits the nodes into groups, and gives each set one group.
func startSettledFarm(b *testing.B, sets, groups int) (url string) {
	server := testrig.StartConsul(b)
	var ops api.TxnOps
	put := func(key, value string) {
		ops = append(ops, &api.TxnOp{KV: &api.KVTxnOp{Verb: api.KVSet, Key: key, Value: []byte(value)}})
	}
	for i := range 10_000 {
		put(fmt.Sprint("labels/node/n", i), fmt.Sprint("group=g", i%groups))
		for set := i % groups; set < sets; set += groups {
			put(fmt.Sprintf("intent/n%d/p%d", i, set), fmt.Sprintf("id: p%d\n", set))
			put(fmt.Sprintf("labels/pod/n%d/p%d", i, set), fmt.Sprintf(`{"daemon_set_id":"s%d"}`, set))
		}
	}
	for i := range sets {
		put(fmt.Sprint("daemon_sets/s", i), fmt.Sprintf("{node_selector: group=g%d, manifest: {id: p%d}}", i%groups, i))
	}
	for batch := range slices.Chunk(ops, 64) {
		if ok, _, _, err := server.Client.Txn().Txn(batch, nil); !ok {
			b.Fatalf("a transaction failed: %v", err)
		}
	}
	listener, err := web.Listen(b.Context(), "127.0.0.1:0")
	if err != nil {
		b.Fatal(err)
	}
	log := logrus.New()
	log.SetOutput(io.Discard)
	ctx, cancel := context.WithCancel(b.Context())
	done := make(chan error)
	go func() {
		done <- web.ServeFarm(ctx, listener, farm.Config{Name: "bench", Consul: consul.Config{Address: server.Addr}, Log: log})
	}()
	b.Cleanup(func() {
		cancel()
		if err := <-done; err != nil {
			b.Error(err)
		}
	})
	url = "http://" + listener.Addr().String()
	testrig.Eventually(b, "every status", func() bool { return len(server.Keys("dsfarm/status/")) == sets })
	testrig.Eventually(b, "a whole map", func() bool {
		page := fetch(b, url)
		return strings.Contains(page, "10,000 nodes") && !strings.Contains(page, "Incomplete")
	})
	return url
}

func fetch(b *testing.B, url string) string {
	response, err := http.Get(url)
	if err != nil {
		b.Error(err)
		return ""
	}
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	if err != nil {
		b.Error(err)
	}
	return string(page)
}

func watch(b *testing.B, url string, tabs int) float64 {
	const span, period = 20 * time.Second, 2 * time.Second
	cpu := func() time.Duration {
		var usage syscall.Rusage
		if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
			b.Fatal(err)
		}
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	began, before := time.Now(), cpu()
	var group sync.WaitGroup
	for tab := range tabs {
		group.Go(func() {
			for time.Sleep(period * time.Duration(tab) / time.Duration(tabs)); time.Since(began) < span; time.Sleep(period) {
				fetch(b, url)
			}
		})
	}
	time.Sleep(span)
	group.Wait()
	return 100 * float64(cpu()-before) / float64(time.Since(began))
}

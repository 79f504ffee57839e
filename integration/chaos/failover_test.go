//go:build chaos

package chaos

import (
	"encoding/json"
	"fmt"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/hashicorp/consul/api"

	"github.com/dsfarm/dsfarm/internal/testrig"
)

func TestFailover(t *testing.T) {
	for _, c := range []struct {
		name   string
		signal syscall.Signal
		trials int
		aim    time.Duration
	}{{"SIGTERM", syscall.SIGTERM, 10, time.Second}, {"SIGKILL", syscall.SIGKILL, 4, 25 * time.Second}} {
		t.Run(c.name, func(t *testing.T) {
			// All the trials' farms connect from the one loopback address.
			consul := testrig.StartConsul(t, testrig.WithConfig(`{"limits": {"http_max_conns_per_client": 2000}}`))
			dir := logDir(t)
			consul.Put("labels/node/n1", "role=web")
			consul.Put(string(logs), "{node_selector: role=web, manifest: {id: logs}}")
			farms := map[string]*member{}
			var times []time.Duration
			for trial := range c.trials {
				for len(farms) < 3 {
					name := fmt.Sprintf("farm%d-%d", trial, len(farms))
					farms[name] = startFarm(t, testrig.Binary(t), dir, name, consul.Env())
				}
				testrig.Eventually(t, "three farms", func() bool { return len(consul.Keys("dsfarm/farms/")) == 3 })
				serving := nextWriter(t, consul, "")
				// Trials end at different points between two renewals of the session.
				time.Sleep(4 * time.Second * time.Duration(trial) / time.Duration(c.trials))
				began := time.Now()
				farms[serving].signal(c.signal)
				nextWriter(t, consul, serving)
				times = append(times, time.Since(began).Round(time.Millisecond))
				delete(farms, serving)
			}
			slices.Sort(times)
			t.Logf("%s to another farm's write: median %s, worst %s, of %v", c.name, times[len(times)/2], slices.Max(times), times)
			if slices.Max(times) >= c.aim {
				t.Errorf("the aim is under %s", c.aim)
			}
		})
	}
}

// nextWriter waits until a farm other than this one has written the set's status.
func nextWriter(t *testing.T, consul *testrig.Consul, not string) string {
	options := &api.QueryOptions{WaitTime: time.Second}
	for end := time.Now().Add(testrig.Deadline); time.Now().Before(end); {
		pair, meta, err := consul.Client.KV().Get("dsfarm/status/"+string(logs), options)
		must(t, err)
		var status struct{ Farm string }
		if pair != nil && json.Unmarshal(pair.Value, &status) == nil && status.Farm != not {
			return status.Farm
		}
		options.WaitIndex = meta.LastIndex
	}
	t.Fatalf("no farm but %q wrote the status", not)
	return ""
}

package farm_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/dsfarm/dsfarm/internal/consul"
	"github.com/dsfarm/dsfarm/internal/farm"
	"github.com/dsfarm/dsfarm/internal/store/status"
	"github.com/dsfarm/dsfarm/internal/testrig"
)

func TestCountsOfUnselectedNodesAreSpreadOutAndAllArrive(t *testing.T) {
	t.Parallel()
	const sets = 32
	server := testrig.StartConsul(t)
	server.Put("labels/node/a", "{}")
	for i := range sets {
		server.Put(fmt.Sprint("daemon_sets/set", i), fmt.Sprintf(`{node_selector: "role=db", manifest: {id: pod%d}}`, i))
	}
	start(t, farm.Config{Name: "one", Consul: consul.Config{Address: server.Addr}})
	allCount := func(nodes int) func() bool {
		return func() bool {
			pairs, _, err := server.Client.KV().List("dsfarm/status/", nil)
			right := 0
			for _, pair := range pairs {
				if status.Decode(pair.Value).Reasons[status.NotSelected] == nodes {
					right++
				}
			}
			return err == nil && right == sets
		}
	}
	testrig.Eventually(t, "every status to count one node", allCount(1))

	joined := time.Now()
	server.Put("labels/node/b", "{}")
	testrig.Eventually(t, "every status to count two nodes", allCount(2))
	// They are drawn from 8 s, so all fall in the first half once in 4 billion runs. A slow machine only adds to it.
	if took := time.Since(joined); took < 4*time.Second {
		t.Errorf("all %d statuses were written within %s", sets, took)
	}
}

package farm_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/hashicorp/consul/api"

	"github.com/dsfarm/dsfarm/internal/consul"
	"github.com/dsfarm/dsfarm/internal/consul/mirror"
	"github.com/dsfarm/dsfarm/internal/farm"
	"github.com/dsfarm/dsfarm/internal/testrig"
)

// Consul counts a stopped farm's watches against its address until they time out.
func TestQuickRestartsLeaveConsulAnswering(t *testing.T) {
	t.Parallel()
	server := testrig.StartConsul(t)
	for i := range 60 {
		server.Put(fmt.Sprintf("labels/node/web%02d", i), "{}")
	}
	cfg := farm.Config{Name: "one", Consul: consul.Config{Address: server.Addr}, Limits: farm.Limits{Limits: mirror.Limits{ShardKeys: 1}}}
	for run := range 8 {
		f, stop := start(t, cfg)
		testrig.EventuallyNil(t, "the farm to be ready", f.Ready)
		if run == 0 {
			testrig.Eventually(t, "a first start to watch its shards", func() bool {
				_, watched := f.View().Shards()
				return watched > 60
			})
		}
		id := fmt.Sprint("set", run)
		server.Put("daemon_sets/"+id, fmt.Sprintf(`{node_selector: "run=%d", manifest: {id: %s}}`, run, id))
		server.Put("labels/node/web07", fmt.Sprintf(`{"run": "%d"}`, run))
		testrig.Eventually(t, "a new label to be followed", func() bool { return server.Index("intent/web07/"+id) != 0 })
		stop()

		newcomer, err := api.NewClient(&api.Config{Address: server.Addr, Transport: &http.Transport{DisableKeepAlives: true}})
		if err == nil {
			_, err = newcomer.Status().Leader()
		}
		if err != nil {
			t.Fatalf("after run %d, another client at the farm's address gets: %v", run+1, err)
		}
	}
}

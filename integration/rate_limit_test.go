package integration

import (
	"net/http"
	"regexp"
	"testing"

	"github.com/dsfarm/dsfarm/internal/testrig"
)

func TestFleetSlowsDownAndWorksUnderConsulsRateLimit(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	limited := f.StartClient(t, testrig.WithConfig(`{"limits": {"rpc_rate": 30, "rpc_max_burst": 5}}`))
	running := f.launchFarm("--http-addr", limited.Addr)
	web1 := f.newNode("web1", "--label", "role=web", "--http-addr", limited.Addr)
	web1.start()
	slowed := regexp.MustCompile(`(?m)^dsfarm_consul_slowdown_percent (10[1-9]|1[1-9]\d|[2-9]\d\d|1000)$`)
	testrig.Eventually(t, "the farm to slow down", func() bool {
		_, metrics := running.get("/metrics")
		return slowed.MatchString(metrics)
	})
	running.waitPage("/readyz", http.StatusOK, "")
	app := f.newDaemon("app")
	f.apply(ds("app"), quickSpec("role=web", app.manifest()))
	web1.waitPassing("app")
}

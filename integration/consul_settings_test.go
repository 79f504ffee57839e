package integration

import (
	"testing"

	"github.com/dsfarm/dsfarm/internal/testrig"
)

func TestFleetRunsWhereConsulDemandsLongerSessions(t *testing.T) {
	t.Parallel()
	f := newFleet(t, testrig.WithConfig(`{"session_ttl_min": "45s"}`))
	f.startFarm()
	web1 := f.startNode("web1", "--label", "role=web")
	app := f.newDaemon("app")
	f.apply(ds("app"), quickSpec("role=web", app.manifest()))
	web1.waitPassing("app")
}

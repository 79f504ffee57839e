package integration

import (
	"strings"
	"testing"

	"github.com/dsfarm/dsfarm/internal/testrig"
)

// Left to TCP, the recovery would take ten times the deadline of a wait.
func TestFarmAndAgentReplaceASilentTLSConnection(t *testing.T) {
	t.Parallel()
	f := newSecuredFleet(t)
	relay := testrig.StartRelay(t, strings.TrimPrefix(f.secure.URL, "https://"))
	f.secure.URL = "https://" + relay.Addr
	f.startFarm(f.newRole("", "farm").flags()...)
	web1 := f.startNode("web1", f.newRole("web1", "agent").flags()...)
	f.label("role=web", "web1")

	relay.Silence()
	app := f.newDaemon("app")
	f.apply(ds("app"), quickSpec("role=web", app.manifest()))
	app.waitOne(web1, 1)
	web1.waitPassing("app")
}

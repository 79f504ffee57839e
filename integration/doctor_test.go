package integration

import (
	"fmt"
	"testing"

	"github.com/dsfarm/dsfarm/internal/store/status"
	"github.com/dsfarm/dsfarm/internal/testrig"
)

func TestDoctorDoesNotAwaitASilencedAlert(t *testing.T) {
	t.Parallel()
	f := newFleet(t).withPager()
	f.startFarm()
	f.expect(0, "", "silence all --for 1h --reason works")
	f.Put("daemon_sets/logs", "nonsense")
	testrig.Eventually(t, "the alert", func() bool { return len(f.Keys("dsfarm/alerts/")) > 0 })
	f.expect(0, "1 open", "doctor")
}

func TestDoctorFailsAPausedOrDisabledSetWhosePodsAllFail(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	f.startFarm()
	f.label("role=web", "web1")
	f.apply(ds("unused"), spec("unused", "role=web", "disabled: true"))
	f.apply(ds("logs"), quickSpec("role=web", "{id: logship}"))
	f.waitIntents("logship", "web1")
	f.prepare("logship", "web1")
	f.waitRunning("logs", 1)
	f.expect(0, "", "rollout pause ds/logs")
	f.waitState(ds("logs"), status.Paused)
	f.expect(0, "2 of 2 served", "doctor")

	f.runAsAgent("web1", "logship", "critical", "")
	f.waitReason(ds("logs"), status.Unhealthy, 1)
	f.expect(1, "no pod of ds/logs is available", "doctor")
	f.expect(0, "", "disable ds/logs")
	f.waitState(ds("logs"), status.Disabled)
	f.expect(1, "no pod of ds/logs is available", "doctor")
}

func TestDoctorWarnsThatUnroutedAlertsOnlyReachTheLog(t *testing.T) {
	t.Parallel()
	f := newFleet(t).withPager()
	f.config = f.file(fmt.Sprintf("alerts: {routes: [{when: team=edge, %s}]}", f.pagerDutySection(testrig.RoutingKey)))
	f.startFarm("--name", "one")
	for _, command := range []string{"doctor", "doctor --config " + f.config} {
		f.expect(0, "matches no route only reaches the log of one", command)
	}
}

package integration

import (
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/dsfarm/dsfarm/internal/store/status"
	"github.com/dsfarm/dsfarm/internal/testrig"
)

func TestReadinessFollowsConsulAndLivenessDoesNot(t *testing.T) {
	t.Parallel()
	f := newFleet(t).withProxy()
	f.proxy.Set(testrig.Cut())
	running := f.launchFarm()
	for range 2 {
		f.proxy.Set(testrig.Cut())
		running.waitPage("/readyz", http.StatusServiceUnavailable, "cannot reach Consul at "+f.proxy.Addr)
		running.waitPage("/healthz", http.StatusOK, "ok")
		running.waitPage("/metrics", http.StatusOK, "dsfarm_ready 0\n")
		f.proxy.Set(testrig.Pass())
		running.waitPage("/readyz", http.StatusOK, "ok")
		running.waitPage("/metrics", http.StatusOK, "dsfarm_ready 1\n")
	}
}

func TestMetricsDescribeTheFleetAndAreDocumented(t *testing.T) {
	t.Parallel()
	f, running := logsOn(t, []string{"a", "b"})
	f.waitReason(ds("logs"), status.Starting, 2)
	_, page := running.get("/metrics")
	wantText(t, page, "dsfarm_nodes 2\n", `dsfarm_set_desired{set="ds/logs"} 2`, `dsfarm_steps_total{action="scheduled"} 2`,
		"dsfarm_plan_seconds_count", `dsfarm_alerts_sent_total{sender="pagerduty"} 0`)

	manual, err := os.ReadFile("../docs/monitoring.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, match := range regexp.MustCompile(`(?m)^# TYPE (dsfarm_\w+)`).FindAllStringSubmatch(page, -1) {
		if !strings.Contains(string(manual), "`"+match[1]+"`") {
			t.Errorf("docs/monitoring.md does not list %s", match[1])
		}
	}

	f.Delete("daemon_sets/logs")
	testrig.Eventually(t, "the deleted set's metrics to go", func() bool {
		_, page := running.get("/metrics")
		return !strings.Contains(page, "ds/logs")
	})
}

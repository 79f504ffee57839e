package integration

import (
	"net/http"
	"regexp"
	"syscall"
	"testing"

	"github.com/dsfarm/dsfarm/internal/testrig"
)

func TestMetricsCountTheFleetAndAnAgentServesItsOwn(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	running := f.startFarm()
	n := f.withProxy().startNode("a", "--label", "role=web", "--listen", "127.0.0.1:0")
	n.WaitForOutput("listening")
	agent := &farm{Process: n.Process, t: t, url: "http://" + regexp.MustCompile(`listening.*?(127\.0\.0\.1:\d+)`).FindStringSubmatch(n.Output())[1]}
	f.label("role=db", "b")
	logs := f.newDaemon("logs")
	f.apply(ds("logs"), quickSpec("role=web", logs.manifest()))
	f.apply(ds("broken"), "nonsense")
	f.waitRunning("logs", 1)
	running.waitPage("/metrics", http.StatusOK, `dsfarm_set_restarts_total{set="ds/logs"} 0`)
	f.must(syscall.Kill(logs.waitOne(n, 1), syscall.SIGKILL))
	for _, line := range []string{
		`dsfarm_set_restarts_total{set="ds/logs"} 1`, `dsfarm_alerts_open{name="invalid_spec",severity="warning"} 1`,
		`dsfarm_nodes_by_state{state="ready"} 1`, `dsfarm_nodes_by_state{state="no_agent"} 1`, `dsfarm_nodes_by_state{state="down"} 0`,
		`dsfarm_agents{version="` + n.record().AgentVersion + `"} 1`,
	} {
		running.waitPage("/metrics", http.StatusOK, line+"\n")
	}
	for _, line := range []string{"dsfarm_agent_ready 1", `dsfarm_agent_pod_healthy{pod_id="logs"} 1`, `dsfarm_agent_pod_restarts{pod_id="logs"} 1`} {
		agent.waitPage("/metrics", http.StatusOK, line+"\n")
	}
	agent.waitPage("/readyz", http.StatusOK, "ok")

	f.proxy.Set(testrig.Status(http.StatusInternalServerError))
	f.Delete("daemon_sets/logs")
	agent.waitPage("/readyz", http.StatusServiceUnavailable, "cannot ")
	agent.waitPage("/healthz", http.StatusOK, "ok")
}

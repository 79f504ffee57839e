package integration

import (
	"encoding/json"
	"net/http"
	"strings"
	"syscall"
	"testing"

	"github.com/dsfarm/dsfarm/internal/store/status"
	"github.com/dsfarm/dsfarm/internal/testrig"
)

// contend makes the sets first and second both want logship on every node.
func (f *fleet) contend() {
	f.t.Helper()
	f.label("{}", "a")
	f.Put("daemon_sets/first", spec("logship", ""))
	f.Put("daemon_sets/second", spec("logship", ""))
}

func TestRestartAndFailoverOpenNoSecondIncident(t *testing.T) {
	t.Parallel()
	f := newFleet(t).withPager()
	f.contend()
	one := f.startFarm("--name", "one")
	f.waitOpen("contention")
	servedBy := func(name string) {
		t.Helper()
		f.waitStatus(ds("second"), "contended under "+name, func(st status.Status) bool { return st.Farm == name && st.State == status.InContest })
	}
	testrig.Eventually(t, "the receipt", func() bool {
		record, _ := f.Get("dsfarm/alerts/contention/daemon_sets/first/daemon_sets/second")
		return strings.Contains(record, `"pagerduty": "triggered"`)
	})

	one.stop()
	two := f.startFarm("--name", "two")
	servedBy("two")
	two.WaitForOutput("leading")

	f.startFarm("--name", "three")
	session := f.holder("dsfarm/leader")
	two.Signal(syscall.SIGKILL)
	two.Wait()
	f.destroySession(session) // as Consul would after 20 s
	servedBy("three")
	f.waitOpen("contention")

	f.Delete("daemon_sets/second")
	f.waitOpen()
	f.waitGone("dsfarm/alerts/")
	if got := f.pager.Incidents(); len(got) != 1 || got[0].Triggers != 1 {
		t.Errorf("want one incident, triggered once, got %+v", got)
	}
}

func TestBrokenPagerDelaysNothingAndGetsTheAlertLater(t *testing.T) {
	t.Parallel()
	for name, breakPager := range map[string]func(*testrig.Pager){
		"hanging": (*testrig.Pager).Hang,
		"failing": func(p *testrig.Pager) { p.Fail(http.StatusServiceUnavailable) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFleet(t).withPager()
			breakPager(f.pager)
			f.contend()
			f.startFarm()
			testrig.Eventually(t, "an attempt to page", func() bool { return f.pager.Requests() > 0 })
			f.label("{}", "b")
			f.waitIntents("logship", "a", "b")
			f.waitReason(ds("second"), status.Contended, 2)
			if stored := f.Keys("dsfarm/alerts/"); len(stored) != 1 || len(f.pager.Incidents()) > 0 {
				t.Fatalf("want one alert, stored and undelivered, got %v and %+v", stored, f.pager.Incidents())
			}

			f.pager.Recover()
			f.waitOpen("contention")
		})
	}
}

func TestAlertsGoToTheLogWithoutAPager(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	f.contend()
	running := f.startFarm()
	running.WaitForOutput("ALERT: ds/first and ds/second both want pod logship on a")
	f.Delete("daemon_sets/second")
	running.WaitForOutput("RESOLVED: ds/first and ds/second")
}

func TestJSONLogsAndStoreHoldNoRoutingKey(t *testing.T) {
	t.Parallel()
	f := newFleet(t).withPager()
	f.pager.Fail(http.StatusInternalServerError)
	f.contend()
	running := f.startFarm("--log-format", "json", "--log-level", "debug")
	running.WaitForOutput("could not send the alert")
	f.pager.Recover()
	f.waitOpen("contention")
	_, metrics := running.get("/metrics")
	running.stop()

	for line := range strings.Lines(running.Output()) {
		var entry struct{ Time, Level, Msg string }
		if err := json.Unmarshal([]byte(line), &entry); err != nil || entry.Time == "" || entry.Level == "" || entry.Msg == "" {
			t.Errorf("not a JSON log entry (%v): %s", err, line)
		}
	}
	for place, text := range map[string]string{"log": running.Output(), "metrics": metrics, "store": f.CLI("kv", "get", "-recurse")} {
		if strings.Contains(text, testrig.RoutingKey) || strings.Contains(text, testrig.LowUrgencyRoutingKey) {
			t.Errorf("there is a routing key in the %s", place)
		}
	}
}

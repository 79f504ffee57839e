//go:build alertmanager

package integration

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"os/exec"
	"regexp"
	"testing"

	"github.com/dsfarm/dsfarm/internal/testrig"
)

// startAlertmanager runs the real one, alone and notifying nobody, and returns its URL.
func (f *fleet) startAlertmanager() string {
	f.t.Helper()
	program, err := exec.LookPath("prometheus-alertmanager")
	if err != nil {
		program, err = exec.LookPath("alertmanager")
		if err != nil {
			f.t.Fatal("neither prometheus-alertmanager nor alertmanager is on PATH")
		}
	}
	p := testrig.StartProcess(f.t, exec.Command(program,
		"--config.file", f.file("route: {receiver: nobody}\nreceivers: [{name: nobody}]\n"), "--storage.path", f.t.TempDir(),
		"--web.listen-address", "127.0.0.1:0", "--web.external-url", "http://127.0.0.1", "--cluster.listen-address="))
	p.WaitForOutput("Listening on")
	address := regexp.MustCompile(`Listening on.*(127\.0\.0\.1:\d+)`).FindStringSubmatch(p.Output())
	if address == nil {
		f.t.Fatal("Alertmanager did not say where it listens")
	}
	return "http://" + address[1]
}

type firingAlert struct{ Labels, Annotations map[string]string }

func waitFiring(t *testing.T, url string, count int) (firing []firingAlert) {
	t.Helper()
	testrig.EventuallyNil(t, fmt.Sprintf("%d alerts at %s", count, url), func() error {
		response, err := http.Get(url + "/api/v2/alerts")
		if err != nil {
			return err
		}
		defer response.Body.Close()
		firing = nil
		if err := json.NewDecoder(response.Body).Decode(&firing); err != nil {
			return err
		}
		if len(firing) != count {
			return fmt.Errorf("it has %+v", firing)
		}
		return nil
	})
	return firing
}

func TestAlertmanagerSeesContentionFireAndResolve(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	urls := []string{f.startAlertmanager(), f.startAlertmanager()}
	f.config = f.file(fmt.Sprintf("alerts:\n  alertmanager: {urls: [%q, %q]}\n", urls[0], urls[1]))
	f.contend()
	first := f.startFarm()
	for _, url := range urls {
		alert := waitFiring(t, url, 1)[0]
		if alert.Labels["alertname"] != "contention" || alert.Labels["severity"] != "critical" || alert.Annotations["nodes"] != "a" {
			t.Errorf("%s has %+v", url, alert)
		}
	}

	// The next leader repeats the alert with new text. It must be the same alert.
	f.label("{}", "b")
	testrig.Eventually(t, "the stored alert to name both nodes", func() bool {
		record, _ := f.Get("dsfarm/alerts/contention/daemon_sets/first/daemon_sets/second")
		return regexp.MustCompile(`"nodes": "a, b"`).MatchString(record)
	})
	first.stop()
	f.startFarm()
	testrig.Eventually(t, "the repeat", func() bool { return waitFiring(t, urls[0], 1)[0].Annotations["nodes"] == "a, b" })

	f.Delete("daemon_sets/second")
	for _, url := range urls {
		waitFiring(t, url, 0)
	}
	f.waitGone("dsfarm/alerts/")
}

func TestAlertmanagerResolvesWhatTheLastReleaseOpenedAndWhatWasRouted(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	main, edge := f.startAlertmanager(), f.startAlertmanager()
	f.config = f.file(fmt.Sprintf("alerts: {alertmanager: {urls: [%q]}}", main))
	f.program = testrig.BuildStatic(t, testrig.LastRelease(t))
	f.contend()
	old := f.startFarm("--name", "old")
	before := waitFiring(t, main, 1)[0]
	f.waitValue("dsfarm/alerts/contention/daemon_sets/first/daemon_sets/second", "triggered")

	f.program = ""
	f.config = f.file(fmt.Sprintf("alerts: {alertmanager: {urls: [%q]}, routes: [{when: team, alertmanager: {urls: [%q]}}]}", main, edge))
	upgraded := f.startFarm("--name", "new")
	old.stop()
	testrig.Eventually(t, "the new farm to repeat the alert", func() bool {
		_, page := upgraded.get("/metrics")
		return regexp.MustCompile(`dsfarm_alerts_sent_total\S+ [1-9]`).MatchString(page)
	})
	if after := waitFiring(t, main, 1)[0]; !maps.Equal(after.Labels, before.Labels) {
		t.Errorf("the labels were %v, and are %v", before.Labels, after.Labels)
	}

	for _, team := range []string{"cdn", "edge"} {
		f.apply(ds(team), spec("proxy", "", "alerts: {labels: {team: "+team+"}, runbook_url: 'https://wiki.example/"+team+"'}"))
	}
	for _, alert := range waitFiring(t, edge, 2) {
		team := alert.Labels["team"]
		if alert.Labels["set"] != "ds/"+team || alert.Labels["pod_id"] != "proxy" || alert.Labels["datacenter"] != "dc1" || alert.Annotations["runbook_url"] != "https://wiki.example/"+team {
			t.Errorf("got %+v", alert)
		}
	}

	f.apply(ds("edge"), spec("proxy", "", "alerts: {labels: {team: other}}"))
	f.Delete("daemon_sets/edge")
	f.Delete("daemon_sets/second")
	waitFiring(t, main, 0)
	waitFiring(t, edge, 0)
	f.waitGone("dsfarm/alerts/")
}

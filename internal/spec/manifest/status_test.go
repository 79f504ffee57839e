package manifest

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/dsfarm/dsfarm/internal/store/nodeinfo"
)

func checked(fields string) string { return launchable(execFields) + "status: {" + fields + "}" }

func TestStatusFields(t *testing.T) {
	m := mustParse(t, checked("port: 80, tcp: true, host: '[::1]', interval: 5s, timeout: 2s, failures: 3, start_period: 30s, restart_after: 1m"))
	want := Status{Port: 80, TCP: true, Host: "::1", Path: "/_status", Timing: Timing{
		Interval: 5 * time.Second, Timeout: 2 * time.Second, Failures: 3, StartPeriod: 30 * time.Second, RestartAfter: time.Minute,
	}}
	if diff := cmp.Diff(want, m.Status); diff != "" || m.Warnings != nil {
		t.Errorf("warnings %q, (-want +got)\n%s", m.Warnings, diff)
	}
}

func TestEachNewStatusFieldNeedsTheFeature(t *testing.T) {
	for fields, want := range map[string]bool{
		"tcp: true": true, "host: a": true, "interval: 1s": true, "timeout: 1s": true, "failures: 1": true, "start_period: 1s": true, "restart_after: 1s": true,
		"http: true": false, "tcp: false, restart_after: 0": false, "interval: 5": false,
	} {
		if needs := mustParse(t, checked("port: 80, "+fields)).Needs; slices.Contains(needs, nodeinfo.FeatureChecks) != want {
			t.Errorf("%s needs %v", fields, needs)
		}
	}
}

func TestABadStatusFieldIsRefusedInANewManifestAndIgnoredInAStoredOne(t *testing.T) {
	for fields, want := range map[string]string{
		"port: 80, tcp: 80":                           "status.tcp: cannot read the value; write true or false",
		"port: 80, host: 'a:80'":                      "status.host: cannot read the value; write an address or a name with no scheme or port",
		"port: 80, host: " + strings.Repeat("a", 254): "status.host: it is over the limit of 253 bytes",
		"port: 80, interval: 5":                       "status.interval: cannot read the value; write a duration",
		"port: 80, interval: 1ms":                     "status.interval: 1ms is outside the limits",
		"port: 80, timeout: 11m":                      "status.timeout: 11m0s is outside the limits",
		"port: 80, failures: 0":                       "status.failures: 0 is outside the limits",
		"port: 80, failures: 101":                     "status.failures: 101 is outside the limits",
		"port: 80, start_period: 25h":                 "status.start_period: 25h0m0s is outside the limits",
		"port: 80, restart_after: -1s":                "status.restart_after: the duration is negative",
		"tcp: true":                                   "status: tcp and host need a port",
	} {
		text := checked(fields)
		m := mustParse(t, text)
		if got := fmt.Sprint(CheckNew(text)); !strings.HasPrefix(got, want) || len(m.Warnings) != 1 || slices.Contains(m.Needs, nodeinfo.FeatureChecks) {
			t.Errorf("%.40s: error %s, warnings %q, needs %v; want %s", fields, got, m.Warnings, m.Needs, want)
		}
	}
}

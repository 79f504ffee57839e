package manifest

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dsfarm/dsfarm/internal/store/nodeinfo"
)

func TestUnitsThatP2CannotReadWarnAndNeedAFeature(t *testing.T) {
	limits := func(fields string) string { return "id: a\nresource_limits: {cgroup: {" + fields + "}}" }
	const grace = "id: a\ntermination_grace_period: "
	for text, portable := range map[string]string{
		limits("cpus: 100m"):                             "0.1",
		limits("cpus: '1500m'"):                          "1.5",
		limits("memory: 256Mi"):                          "256M",
		limits("memory: 1.5 GiB"):                        "1.5G",
		limits("memory: 65536ki"):                        "65536K",
		limits(`memory: "1Ti"`):                          "1T",
		grace + "30s":                                    "30",
		grace + `"1m30s"`:                                "90",
		launchable(execFields + "cgroup: {cpus: 2000m}"): "2",
	} {
		m := mustParse(t, text)
		if len(m.Warnings) != 1 || !strings.Contains(m.Warnings[0], "P2 and older agents cannot read") ||
			!strings.HasSuffix(m.Warnings[0], "; "+portable+" means the same") || !slices.Contains(m.Needs, nodeinfo.FeatureUnits) || m.Refusal != nil {
			t.Errorf("%q: warnings %q, needs %v", text, m.Warnings, m.Needs)
		}
		before := text[:strings.LastIndex(text, ": ")+2]
		same := mustParse(t, before+portable+strings.Repeat("}", strings.Count(before, "{")))
		if same.Claims.MilliCPUs != m.Claims.MilliCPUs || same.Claims.MemoryBytes != m.Claims.MemoryBytes ||
			same.TerminationGracePeriod != m.TerminationGracePeriod || same.Warnings != nil || slices.Contains(same.Needs, nodeinfo.FeatureUnits) {
			t.Errorf("%q is read as %+v, and %s as %+v", text, m, portable, same)
		}
	}
	if m := mustParse(t, limits("memory: 256m")+"\ntermination_grace_period: 30"); m.Limits.MemoryBytes != 256<<20 || m.TerminationGracePeriod != 30*time.Second || m.Needs != nil {
		t.Errorf("P2's own spellings are read as %+v", m)
	}
}

func TestWhatTheAgentIgnoresOrRefusesIsAWarning(t *testing.T) {
	const hoist = "launchable_type: hoist, location: 'file:///a', "
	cases := map[string]string{
		launchable(execFields + "cgroup: {memory: 256}"):              "memory is 256 bytes",
		launchable(execFields + "cgroup: {memory: 512K}"):             "memory is 524288 bytes",
		launchable(execFields + "env: {POD_ID: hunter2}"):             "ignores env.POD_ID",
		launchable(execFields + "version: {id: v}"):                   "ignores version",
		launchable(execFields + "sha256: " + strings.Repeat("a", 64)): "ignores sha256",
		launchable(execFields + "entry_points: [a]"):                  "ignores entry_points",
		launchable(execFields + "location: hunter2"):                  "ignores location",
		launchable("launchable_type: opencontainer, location: l"):     "only a P2 preparer runs the type opencontainer",
		launchable("launchable_type: hoist, version: {id: v}"):        "only a P2 preparer looks up a version",
		launchable("launchable_type: hoist, location: /hunter2"):      "its location is not a URL",
		launchable("launchable_type: hoist, location: 's3://b/a'"):    "its location is not a URL",
		"id: a\ntermination_grace_period: 0":                          "taken as the default",
		"id: a\nstatus_port: 1\nstatus: {port: 2}":                    "ignores port, as status_port",
		"id: a\nstatus: {port: 1, restart_after: 1m}":                 "ignores restart_after, as the pod has no launchable",
		launchable(execFields+"reload: {signal: HUP}") + "init: [x]":  `ignores the reload of "x"`,
		checked("path: /a"):                               "ignores path, as there is no status.port",
		checked("interval: 1s"):                           "ignores interval",
		checked("port: 1, tcp: true, http: true"):         "ignores http",
		checked("port: 1, host: a, localhost_only: true"): "ignores localhost_only",
	}
	for _, field := range []string{"readonly", "artifact_registry", "node_requirements", "min_health_percentage"} {
		cases["id: a\n"+field+": hunter2"] = "ignores " + field
	}
	for _, field := range []string{"no_halt_on_update", "digest_location", "digest_signature_location", "image", "entrypoint", "postStart", "preStop"} {
		cases[launchable(execFields+field+": yes")], cases[launchable(hoist+field+": yes")] = "ignores "+field, "ignores "+field
	}
	for text, want := range cases {
		if m := mustParse(t, text); len(m.Warnings) != 1 || !strings.Contains(m.Warnings[0], want) || strings.Contains(m.Warnings[0], "hunter2") || m.Refusal != nil {
			t.Errorf("%q: warnings %q; want one with %q", text, m.Warnings, want)
		}
	}
	if m := mustParse(t, launchable(hoist+"no_halt_on_update: false, image: {}, preStop: , cgroup: {memory: 0}")+"readonly: false"); m.Warnings != nil {
		t.Errorf("fields that ask for nothing gave %q", m.Warnings)
	}
}

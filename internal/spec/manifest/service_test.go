package manifest

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/dsfarm/dsfarm/internal/spec/lookup"
	"github.com/dsfarm/dsfarm/internal/store/nodeinfo"
)

func offering(services string) string {
	return launchable(execFields) + "config: {v: 2}\nsecrets: {key: {file: /key}}\nservices: " + services
}

func TestServicesResolve(t *testing.T) {
	text := offering(`[{name: edge, port: 80, drain_delay: 5s, tags: [1, "v${{ config.v }}"], meta: {az: "${{ node.labels.az }}"}}, {name: edge, port: 81}]`)
	m := mustParse(t, Values{Labels: map[string]string{"az": "a"}}.Before(text))
	resolved, err := m.Resolve(func(lookup.Name) (string, error) { return "", nil })
	want := []Service{
		{Name: "edge", Port: 80, DrainDelay: 5 * time.Second, Tags: []string{"1", "v2"}, Meta: map[string]string{"az": "a"}},
		{Name: "edge", Port: 81},
	}
	if diff := cmp.Diff(want, resolved.Services); diff != "" || err != nil || m.Warnings != nil {
		t.Errorf("error %v, warnings %q, (-want +got)\n%s", err, m.Warnings, diff)
	}
	if !slices.Equal(m.Labels, []string{"az"}) || !slices.Contains(m.Needs, nodeinfo.FeatureServices) || m.Services[0].Meta["az"] == "a" {
		t.Errorf("the source has labels %q, needs %q and services %v", m.Labels, m.Needs, m.Services)
	}
}

func TestABadServiceIsRefusedInANewManifestAndIgnoredInAStoredOne(t *testing.T) {
	with := func(fields string) string { return "[{name: a, port: 1, " + fields + "}]" }
	for services, want := range map[string]string{
		"{name: a, port: 1}":                       "services: found a map; write a list",
		"[{name: a}]":                              "services: a service needs a name and a port",
		"[{name: a.b, port: 1}]":                   "services.name: cannot read the value; write a name for DNS",
		"[{name: Consul, port: 1}]":                "services.name: that is the name of Consul's own servers",
		"[{name: a, port: 65536}]":                 "services.port: 65536 is not a port",
		"[{name: a, port: 1}, {name: A, port: 1}]": "services: A is listed twice with port 1",
		"[" + strings.Repeat("{}, ", 17) + "]":     "services: there are 17, and the limit is 16",

		with("tag: [b]"): `services: unknown field "tag"`,
		with("tags: b"):  "services.tags: cannot read the value; write a list",
		with("tags: [" + strings.Repeat("b, ", 33) + "]"):   "services.tags: there are 33, and the limit is 32",
		with("meta: {a.b/c: d}"):                            "services.meta: Consul refuses the key",
		with("meta: {dsfarm_pod: d}"):                       "services.meta: keys that start with consul- or dsfarm_ are reserved",
		with("meta: {b: " + strings.Repeat("c", 513) + "}"): "services.meta.b: the text is over the limit of 512 bytes",
		with("drain_delay: 5"):                              "services.drain_delay: cannot read the value; write a duration",
		with("drain_delay: 11m"):                            "services.drain_delay: 11m0s is over the limit",
	} {
		text := offering(services)
		m := mustParse(t, text)
		if got := fmt.Sprint(CheckNew(text)); !strings.HasPrefix(got, want) || len(m.Warnings) != 1 || m.Services != nil {
			t.Errorf("%.50s: error %s, warnings %q, services %v; want %s", services, got, m.Warnings, m.Services, want)
		}
	}
}

func TestNoSecretReachesTheCatalog(t *testing.T) {
	text := offering(`[{name: a, port: 1, tags: ["${{ secrets.key }}"]}]`)
	resolved, _ := mustParse(t, text).Resolve(func(lookup.Name) (string, error) { return "hunter2", nil })
	if err := CheckNew(text); !strings.Contains(fmt.Sprint(err), "cannot go into Consul's catalog") || resolved.Services[0].Tags[0] != "${{ secrets.key }}" {
		t.Errorf("error %v, services %v", err, resolved.Services)
	}
}

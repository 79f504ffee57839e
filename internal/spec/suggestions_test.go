package spec

import (
	"fmt"
	"strings"
	"testing"
)

func TestAnUnknownFieldGetsAdviceThatFits(t *testing.T) {
	const pod, launchable = "node_name: n\nmanifest:\n  id: a\n  ", "launchables:\n    m:\n      launchable_type: exec\n      command: [a]\n      "
	for text, want := range map[string]string{
		least + "rollout: {stagger: 30s}":           "write rollout.min_ready",
		least + "rollout: {max_parallel: 2}":        "write rollout.max_unavailable",
		least + "rollout: {maxSurge: 2}":            "there is no surge",
		least + "rollout: {banana: 2}":              "the valid names are auto_rollback, bake,",
		least + "max_unavailable: 2":                "write rollout.max_unavailable",
		least + "nodeSelector: a":                   `the nearest valid name is "node_selector"`,
		least + "selector: a":                       `the nearest valid name is "node_selector"`,
		least + "template: {}":                      "a pod's template is the spec's manifest",
		pod + "nodeSelector: a":                     "node_selector, at the top of the spec",
		pod + "status: {prot: 1}":                   `the nearest valid name is "port"`,
		pod + "status: {type: tcp}":                 "the valid names are command,",
		pod + "status: {periodSeconds: 1}":          "write status.interval",
		pod + launchable + "args: [a]":              "after the program",
		pod + launchable + "volumeMounts: []":       "an oci launchable's mounts",
		pod + launchable + "resources: {}":          "under a launchable's cgroup",
		pod + launchable + "livenessProbe: {}":      "status, with restart_after",
		pod + launchable + "cgroup: {cpu: 500}":     "in cores and not in MHz",
		least + "tolerations: [{operator: Exists}]": `or "*" for every taint`,
		least + "tolerations: [gpu-*]":              "a taint's whole name",
		least + "tolerations: [*]":                  `line 3: YAML reads a bare * as an alias; write "*"`,
		least + "tolerations:\n- *\n":               `line 4: YAML reads a bare * as an alias; write "*"`,
	} {
		spec, err := Parse("logs", []byte(text), nil)
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprint(spec.Warnings)
		}
		if !strings.Contains(got, want) {
			t.Errorf("%q: got %s; want %s", text, got, want)
		}
	}
}

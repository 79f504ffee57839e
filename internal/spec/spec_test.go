package spec

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/dsfarm/dsfarm/internal/spec/document"
	"github.com/dsfarm/dsfarm/internal/spec/manifest"
	"github.com/dsfarm/dsfarm/pkg/types"
)

const (
	pod = "manifest: {id: a}\n"
	// least is two lines long, so that a field added to it is on line 3.
	least = "node_selector: role=web\n" + pod
	full  = `id: logs
cluster_name: prod
pod_id: a
node_selector: role=web
node_affinity: [gpu, {matchExpressions: [{key: az, operator: In, values: [a]}]}]
node_name: web01
tolerations: [cordoned, not_ready]
disabled: true
max_removals: 0
removal_grace: 1m
min_health: 2
timeout: 90s
rollout:
  max_unavailable: 3
  min_ready: 0s
  canary: 4
  promote: manual
  max_starting: 5
  progress_deadline: 1h
  auto_rollback: true
  paused: true
` + pod
)

func mustParse(t *testing.T, text string) *types.Spec {
	t.Helper()
	spec, err := Parse("logs", []byte(text), nil)
	if err != nil {
		t.Fatalf("Parse(%q): %v", text, err)
	}
	return spec
}

func wantErrors(t *testing.T, cases map[string]string) {
	t.Helper()
	for text, want := range cases {
		if _, err := Parse("logs", []byte(text), nil); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%.200q: error = %v, want one with %q", text, err, want)
		}
	}
}

func TestFieldsAndDefaults(t *testing.T) {
	for text, want := range map[string]*types.Spec{
		least + "timeout:\nrollout: {canary: null}": {
			ID: "logs", MaxRemovals: types.Amount{Value: 25, Percent: true}, Timeout: 10 * time.Minute,
			Rollout: types.Rollout{MaxUnavailable: types.Amount{Value: 10, Percent: true}, MinReady: 10 * time.Second, ProgressDeadline: 10 * time.Minute},
		},
		full: {
			ID: "logs", ClusterName: "prod", Disabled: true, NodeName: "web01", Tolerations: []string{"cordoned", "not_ready"},
			RemovalGrace: time.Minute, MinHealth: 2, Timeout: 90 * time.Second,
			Rollout: types.Rollout{
				MaxUnavailable: types.Amount{Value: 3}, Canary: 4, ManualPromote: true, MaxStarting: 5,
				ProgressDeadline: time.Hour, AutoRollback: true, Paused: true,
			},
		},
	} {
		if diff := cmp.Diff(want, mustParse(t, text), cmpopts.IgnoreFields(types.Spec{}, "Selector", "Manifest")); diff != "" {
			t.Errorf("(-want +got)\n%s", diff)
		}
	}
}

func TestTimeout(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"5m": 5 * time.Minute, "90000000000": 90 * time.Second, "6e+10": time.Minute, "0": 10 * time.Minute, "0s": 10 * time.Minute, "-1": 0,
	} {
		if got := mustParse(t, least+"timeout: "+text).Timeout; got != want {
			t.Errorf("timeout: %s = %v, want %v", text, got, want)
		}
	}
}

func TestAmounts(t *testing.T) {
	for text, want := range map[string]string{"0": "0", "0%": "0%", `"7"`: "7", "500": "500", "100%": "100%", "5 %": "5%"} {
		if got := mustParse(t, least+"max_removals: "+text).MaxRemovals.String(); got != want {
			t.Errorf("max_removals: %s = %s, want %s", text, got, want)
		}
	}
}

func TestAStringManifestIsKeptByteForByte(t *testing.T) {
	const text = "\uFEFF# note \r\nid:   a\r\n\r\n"
	quoted, err := json.Marshal(text)
	if err != nil {
		t.Fatal(err)
	}
	got := mustParse(t, `{"node_selector": "", "manifest": `+string(quoted)+`}`).Manifest
	if got.Text != text || got.Revision != mustParse(t, least).Manifest.Revision {
		t.Errorf("got %+v", got)
	}
}

func TestAMapManifestTakesAliasesFromOutsideItself(t *testing.T) {
	got := mustParse(t, "node_selector: &labels {rack: 07}\nmanifest: {id: a, config: *labels}").Manifest.Text
	if want := "id: a\nconfig:\n  rack: 07\n"; got != want {
		t.Errorf("text = %q, want %q", got, want)
	}
}

func TestExtraFields(t *testing.T) {
	var replicas int
	extra := document.Table{"replicas_desired": document.Into(&replicas, document.Count)}
	if _, err := Parse("app", []byte(least+"replicas_desired: 3"), extra); err != nil || replicas != 3 {
		t.Errorf("replicas = %d, error = %v", replicas, err)
	}
}

func TestWarnings(t *testing.T) {
	for text, want := range map[string]string{
		"node_name: n\nmanifest:\n  id: a\n  prots: [1]":     `manifest: line 4: unknown field "prots"`,
		"node_name: n\nmanifest: |\n  id: a\n  prots: [1]":   `line 2: manifest: in its text, line 2: unknown field "prots"`,
		least + "timeout: 3600000":                           "line 3: timeout: a bare number is nanoseconds, so this is 3.6ms",
		least + "tolerations: [NotReady, gpu]":               "the built-in one is not_ready",
		least + "rollout: {promote: manual}":                 "without a canary",
		least + "rollout: {bake: 5m}":                        "bake waits for nothing",
		least + "rollout: {canary: 0, canary_selector: a=b}": "canary_selector chooses nothing",
	} {
		if got := mustParse(t, text).Warnings; len(got) != 1 || !strings.Contains(got[0], want) {
			t.Errorf("%q: warnings = %q, want one with %q", text, got, want)
		}
	}
}

func TestEmpty(t *testing.T) {
	for _, text := range []string{"", "\n", "# note", "null", "{}", `""`} {
		if _, err := Parse("logs", []byte(text), nil); !errors.Is(err, document.ErrEmpty) || !strings.Contains(err.Error(), "empty") {
			t.Errorf("%q: error = %v, want ErrEmpty", text, err)
		}
	}
}

func TestParseRefuses(t *testing.T) {
	wantErrors(t, map[string]string{
		"logs.yaml":                  "consul kv put KEY @FILE",
		"- a":                        "found a list",
		"node_name: n":               "manifest is missing",
		"node_name: n\nmanifest: ''": "line 2: manifest: in its text, the value is empty",
		"node_name: n\nmanifest:\n  id: a\n  ports: [0]": "line 4: manifest.ports: 0 is not a port",
		"node_name: n\nmanifest: 'config: *hunter2'":     "line 2: manifest: in its text, line 1: an alias",
		least + "id: other":                              `line 3: id: "other" differs from the key's last segment "logs"`,
		least + "pod_id: b":                              `line 3: pod_id: "b" differs from the manifest's id "a"`,
		least + "disable: true":                          `line 3: unknown field "disable"; the nearest valid name is "disabled"`,
		least + "node_selector: ''":                      `line 3: "node_selector" is repeated`,
		least + "node_name: ''":                          "line 3: node_name: the name is empty",
		least + "tolerations: [a b]":                     "line 3: tolerations: the name",
		least + "min_health: -1":                         "min_health: the number is negative",
		least + "removal_grace: 30":                      "removal_grace: cannot read the value; write a duration",
		least + "timeout: 600":                           "add a unit, such as 600s",
		least + "timeout: -2":                            "-1 for no limit",
		least + "timeout: -5m":                           "-1 for no limit",
		least + "max_removals: 0.25":                     "max_removals: cannot read",
		least + "rollout: {max_unavailable: 0}":          "line 3: rollout.max_unavailable: zero",
		least + "rollout: {max_unavailable: 0%}":         "rollout.max_unavailable: zero",
		least + "rollout: {max_unavailable: -1}":         "rollout.max_unavailable: cannot read",
		least + "rollout: {max_unavailable: 101%}":       "up to 100%",
		least + "rollout: {progress_deadline: 0}":        "would stall",
		least + "rollout: {promote: true}":               "auto or manual",
		least + "rollout:\n  maxUnavailable: 1":          `line 4: rollout: unknown field "maxUnavailable"; the nearest valid name is "max_unavailable"`,
	})
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{least, full, `{"node_selector":{"a":"b"},"manifest":"id: a\n","timeout":-1}`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		spec, err := Parse("logs", data, nil)
		if err != nil {
			return
		}
		if spec.Rollout.MaxUnavailable.Of(1) < 1 || spec.MaxRemovals.Value < 0 || spec.Timeout < 0 || spec.Rollout.ProgressDeadline <= 0 {
			t.Errorf("accepted %+v", spec)
		}
		if onNode, err := manifest.Parse([]byte(spec.Manifest.Text)); err != nil || !cmp.Equal(onNode.Manifest, spec.Manifest) {
			t.Errorf("the farm read %+v, but a node reads %+v, %v", spec.Manifest, onNode, err)
		}
	})
}

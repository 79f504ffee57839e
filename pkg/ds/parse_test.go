package ds_test

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/dsfarm/dsfarm/pkg/ds"
	"github.com/dsfarm/dsfarm/pkg/types"
)

func ExampleParse() {
	spec, err := ds.Parse("logs", []byte("node_selector: role=web\nmanifest: {id: logship}"))
	if err != nil {
		fmt.Println(err)
		return
	}
	fmt.Println(spec.Manifest.ID, spec.Selector, spec.Rollout.MaxUnavailable)

	_, err = ds.Parse("logs", []byte("node_selecter: role=web"))
	fmt.Println(err)
	// Output:
	// logship role=web 10%
	// line 1: unknown field "node_selecter"; the nearest valid name is "node_selector"
}

func TestParseReadsRecordsThatP2Wrote(t *testing.T) {
	type summary struct {
		pod       types.PodID
		selector  string
		timeout   time.Duration
		minHealth int
		disabled  bool
		claims    types.Claims
		warnings  []string
	}
	for _, c := range []struct {
		record string
		want   summary
	}{
		{
			record: `{"id":"1268af49-581f-40d2-be53-d792fba6676f","disabled":false,"manifest":"id: metrics-agent\nlaunchables:\n  agent:\n    launchable_type: hoist\n    location: https://artifacts.example.test/metrics/agent_e983f374794de9c64e3d1c1de1d490c0756eeeff.tar.gz\nconfig:\n  interval_seconds: 10\nstatus:\n  port: 9100\n","min_health":5,"cluster_name":"production","node_selector":"env=production,role in (db,web)","pod_id":"metrics-agent","timeout":90000000000}`,
			want:   summary{pod: "metrics-agent", selector: "env=production,role in (db,web)", timeout: 90 * time.Second, minHealth: 5},
		},
		{
			record: `{"id":"40a5d275-6fd6-4212-b784-227c917c4bb3","disabled":false,"manifest":"# Log shipper: runs on every production host.\nid: logship\nrun_as: logs\nlaunchables:\n  shipper:\n    launchable_type: hoist\n    location: https://artifacts.example.test/logship/shipper_3f786850e387550fdab836ed7e6dc881de23001b.tar.gz\n    restart_timeout: 45s\n    cgroup:\n      cpus: 2\n      memory: 512M\n    env:\n      SHIP_MODE: batch\n      GOMAXPROCS: \"2\"\n  rotate:\n    launchable_type: hoist\n    version:\n      id: 89e6c98d92887913cadf06b2adb97f26cde4849b\n      artifact_name: log-rotate\n      tags:\n        arch: amd64\n    restart_policy: never\n    entry_points:\n      - bin/rotate\n      - bin/workers\n    cgroup:\n      memory: 67108864\n  tailer:\n    launchable_type: hoist\n    location: https://artifacts.example.test/logship/tailer_2b66fd261ee5c6cfc8de7fa466bab600bcfe4f69-rc1.tar.gz\n    no_halt_on_update: true\nconfig:\n  sink: \"collector.example.test:5140\"\n  batch: {size: 500, flush_seconds: 2.5}\n  compress: yes\n  paths:\n    - /var/log/app/*.log\n    - /var/log/secure\n  filter: \"level \u003e= warn \u0026\u0026 source != \u003cnone\u003e\"\nstatus:\n  http: true\n  port: 9410\n  path: healthz\n  localhost_only: true\nresource_limits:\n  cgroup:\n    cpus: 3\n    memory: 1G\ntermination_grace_period: 30\n","min_health":0,"cluster_name":"production","node_selector":"env=production","pod_id":"logship","timeout":600000000000}`,
			want: summary{pod: "logship", selector: "env=production", timeout: 10 * time.Minute, claims: types.Claims{MilliCPUs: 3000, MemoryBytes: 1 << 30}, warnings: []string{
				`line 1: manifest: in its text, line 16: dsfarm's agent cannot run launchable "rotate": only a P2 preparer looks up a version; give a location in its place`,
				"line 1: manifest: in its text, line 31: dsfarm's agent ignores no_halt_on_update, as only a P2 preparer acts on it",
			}},
		},
		{
			record: `{"id":"6ee8f3d5-cd98-4ecd-919f-221f7dc356de","disabled":true,"manifest":"id: disk-scanner\nlaunchables:\n  scan:\n    launchable_type: hoist\n    location: https://artifacts.example.test/scanner/scan_094e3afb2fe8dfe82f63731cdcd3b999f4856cff.tar.gz\n","min_health":1,"cluster_name":"storage","node_selector":"disk=ssd","pod_id":"disk-scanner","timeout":300000000000}`,
			want:   summary{pod: "disk-scanner", selector: "disk=ssd", timeout: 5 * time.Minute, minHealth: 1, disabled: true},
		},
	} {
		var stored struct {
			ID       types.SetID `json:"id"`
			Manifest string      `json:"manifest"`
		}
		if err := json.Unmarshal([]byte(c.record), &stored); err != nil {
			t.Fatal(err)
		}
		s, err := ds.Parse(stored.ID, []byte(c.record))
		if err != nil {
			t.Fatalf("%s: %v", c.want.pod, err)
		}
		got := summary{s.Manifest.ID, s.Selector.String(), s.Timeout, s.MinHealth, s.Disabled, s.Manifest.Claims, s.Warnings}
		if !reflect.DeepEqual(got, c.want) || s.Manifest.Text != stored.Manifest {
			t.Errorf("got %+v, want %+v; text %q", got, c.want, s.Manifest.Text)
		}
	}
}

func TestParseRefusesABadID(t *testing.T) {
	for _, id := range []types.SetID{"", "..", "team/logs", "my logs"} {
		if _, err := ds.Parse(id, []byte("node_name: n\nmanifest: {id: a}")); err == nil || !strings.Contains(err.Error(), "set's id") {
			t.Errorf("id %q: error = %v", id, err)
		}
	}
}

func TestParseSaysWhereAReplicationControllerBelongs(t *testing.T) {
	for _, field := range []string{"replicas_desired: 3", "pod_labels: {a: b}", "allocation_strategy: static_strategy", "replace_after: 5m"} {
		_, err := ds.Parse("app", []byte("node_name: n\nmanifest: {id: a}\n"+field))
		if err == nil || !strings.Contains(err.Error(), "line 3") || !strings.Contains(err.Error(), "belongs under replication_controllers/") {
			t.Errorf("%s: error = %v", field, err)
		}
	}
}

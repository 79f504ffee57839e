package plan_test

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/dsfarm/dsfarm/internal/fleet"
	"github.com/dsfarm/dsfarm/internal/plan"
	"github.com/dsfarm/dsfarm/internal/store/alertbook"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/internal/store/setstate"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// fuzzFleet is a store, one key and its value a line.
const fuzzFleet = `labels/node/a role=web
labels/node/b role=web,az=b
dsfarm/nodes/a {"conditions":[{"type":"Ready","status":true}],"capacity":{"milli_cpus":1000}}
dsfarm/alive/a x
dsfarm/claims/a {"app":{"ports":[80]}}
intent/a/app {id: app}
reality/a/app {id: app}
labels/pod/a/app {"daemon_set_id":"logs"}
dsfarm/health/a/app {"Status":"passing"}
daemon_sets/logs {node_selector: role=web, rollout: {canary: 1, auto_rollback: true}, manifest: {id: app, ports: [80]}}
replication_controllers/api {node_selector: az=b, replicas_desired: 2, pod_labels: {a: b}, manifest: {id: app}}`

// FuzzAnyStoreCanBePlanned writes keys over fuzzFleet. A key with no value is deleted.
func FuzzAnyStoreCanBePlanned(f *testing.F) {
	f.Add(fuzzFleet, `{}`)
	f.Add("daemon_sets/logs\ndsfarm/approvals/daemon_sets/logs 1\ndsfarm/revisions/deletions [{}]", `{"guard":{"hold":"x","approved":1,"removed":[{"count":1}]}}`)
	f.Add("dsfarm/taints/a/draining x\nhealth/app/b {}\nintent/b/app [\ndsfarm/approvals/daemon_sets/logs promote",
		`{"history":[{"revision":"x","good":true}],"rollout":{"last_good":"x","after":1,"stalled":true,"excused":["a"]},"scale":{"replicas":3,"lowered":1}}`)
	f.Add("labels/node/a\nlabels/node/b {\nlabels/pod/b/x replication_controller_id=api\ndsfarm/status/daemon_sets/old {}\n"+
		`dsfarm/alerts/overlap/x {"key":"k","sets":["ds/logs"],"owner":"ds/logs"}`, `{"reported":true}`)
	f.Fuzz(func(t *testing.T, writes, stored string) {
		var memory setstate.State
		if json.Unmarshal([]byte(stored), &memory) != nil {
			memory = setstate.State{}
		}
		state, now := fleet.New(), time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
		planners := map[types.SetRef]*plan.Planner{}
		var index kv.Index
		for _, lines := range []string{fuzzFleet, writes, ""} {
			var entries []kv.Entry
			for line := range strings.SplitSeq(lines, "\n") {
				key, value, exists := strings.Cut(line, " ")
				entry := kv.Entry{Key: key}
				if index++; exists {
					entry = kv.Entry{Key: key, Value: []byte(value), Session: "s", CreateIndex: index, ModifyIndex: index}
				}
				entries = append(entries, entry)
			}
			now = now.Add(time.Hour)
			changes := state.Apply(entries, now)
			for _, ref := range state.Refs() {
				if planners[ref] == nil {
					planners[ref] = plan.New(ref, "")
				}
			}
			for ref, planner := range planners {
				for _, change := range changes.Nodes {
					planner.Touch(change.Node.Name)
				}
				for _, change := range changes.Pods {
					planner.Touch(change.Node.Name)
				}
				in := plan.Input{Fleet: state, Stored: &setstate.Folder{Ref: ref, State: memory}, Now: now, SyncedAt: now, MaxWrites: 100}
				p := planner.Plan(in)
				wantOnlyFarmKeysWritten(t, p)
				state.Alerts.Reconcile(alertbook.Wish{Owner: ref, Conditions: p.Conditions, Unsure: p.Unsure, Cluster: "c", Now: now})
				plan.NewPreview("", plan.Now, in).Verdict(state.Node("a"))
			}
		}
	})
}

func wantOnlyFarmKeysWritten(t *testing.T, p *plan.Plan) {
	t.Helper()
	for _, step := range p.Steps {
		for _, op := range step.Ops {
			if !op.IsCheck() && !keys.Intents.Holds(op.Key) && !keys.PodLabels.Holds(op.Key) && !keys.Claims.Holds(op.Key) {
				t.Errorf("a step on %q writes %q", step.Node, op.Key)
			}
		}
	}
}

package plan_test

import (
	"slices"
	"testing"
	"time"

	"github.com/dsfarm/dsfarm/internal/plan"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/internal/store/nodeinfo"
	"github.com/dsfarm/dsfarm/internal/store/setstate"
	"github.com/dsfarm/dsfarm/internal/store/status"
	"github.com/dsfarm/dsfarm/pkg/labels"
	"github.com/dsfarm/dsfarm/pkg/types"
)

const tier = "meta.consul.io/tier"

// publish has hosts say that this is all of their node meta.
func (w *world) publish(meta labels.Set, nodes ...types.NodeName) {
	for _, node := range nodes {
		h := w.hosts[node]
		h.record.Published = &nodeinfo.Published{Labels: meta, Complete: []nodeinfo.Family{nodeinfo.MetaLabels}, Interval: 30}
		w.put(keys.Nodes.Node(node), string(status.Encode(h.record)))
	}
}

// selectingTier runs a set on n hosts, by what they publish.
func selectingTier(t *testing.T, n int, selector string) (*world, []types.NodeName) {
	t.Helper()
	w := newWorld(t)
	nodes := w.addHosts(n, agent)
	w.publish(labels.Set{tier: "edge"}, nodes...)
	w.put(keys.Spec(logs), "node_selector: "+selector+"\nmanifest: "+manifest("1"))
	w.run(time.Minute)
	w.wantAt("1", nodes...)
	return w, nodes
}

func TestUnknownLabelsRemoveNoPod(t *testing.T) {
	w, nodes := selectingTier(t, 5, "role=web,"+tier+"=edge")
	ready := `{"conditions": [{"type": "Ready", "status": true}]`
	w.del(keys.Nodes.Node(nodes[0]))
	for i, record := range []string{"not a record", ready + "}", ready + `, "published": {"labels": 7}}`, ready + `, "published": {"labels": {"dsfarm.io/os": "linux"}}}`} {
		w.put(keys.Nodes.Node(nodes[i+1]), record)
	}
	writes := w.writes
	w.run(time.Hour)
	w.failOver()
	w.run(time.Hour)
	if w.writes != writes {
		t.Errorf("%d keys changed", w.writes-writes)
	}
	w.wantAt("1", nodes...)
	w.wantProblem(logs, status.UnknownLabels, "the label "+tier+" is not known")

	// What operators write still settles it.
	w.label("role=db", nodes[3])
	w.label("role=web,"+tier+"=core", nodes[4])
	w.run(5 * time.Second)
	w.wantAt("1", nodes[:3]...)
}

func TestANegationTakesNoNodeWhoseLabelsAreUnknown(t *testing.T) {
	for _, selector := range []string{"!" + tier, tier + "!=core"} {
		w := newWorld(t)
		nodes := w.addHosts(3, agent)
		w.put(keys.Spec(logs), "node_selector: '"+selector+"'\nmanifest: "+manifest("1"))
		w.run(time.Minute)
		w.wantAt("1")
		w.publish(labels.Set{}, nodes[0])
		w.publish(labels.Set{tier: "core"}, nodes[1])
		w.run(time.Minute)
		w.wantAt("1", nodes[0])
	}
}

func TestARestoredRecordRemovesNoPod(t *testing.T) {
	w, nodes := selectingTier(t, 3, tier+"=edge")
	w.hosts[nodes[1]].die()
	w.publish(labels.Set{tier: "old"}, nodes[:2]...)
	writes := w.writes
	w.run(15 * time.Second)
	w.publish(labels.Set{tier: "edge"}, nodes[0])
	w.run(time.Hour)
	if w.writes != writes+1 || w.owner(nodes[1]) != logs {
		t.Errorf("%d keys changed, and the pod of the node that is down belongs to %q", w.writes-writes, w.owner(nodes[1]))
	}
	w.wantProblem(logs, status.UnknownLabels, "it is down")

	w.hosts[nodes[1]].boot() // and says the same
	w.run(2 * time.Minute)
	w.wantAt("1", nodes[0], nodes[2])
}

func TestTheGuardJudgesOneIntervalsChangesAsOne(t *testing.T) {
	w, nodes := selectingTier(t, 20, tier+"=edge")
	for _, node := range nodes[:15] {
		w.publish(labels.Set{tier: "core"}, node)
		w.run(2 * time.Second)
	}
	w.run(time.Hour)
	w.wantAt("1", nodes...)
	w.wantOpen("removals_held ds/logs")
}

func TestARemovalChecksTheRecordOnlyIfItRestsOnIt(t *testing.T) {
	w, nodes := selectingTier(t, 3, "role=web,"+tier+"=edge")
	var fenced, synced []types.NodeName
	w.onStep = func(_ types.SetRef, p *plan.Plan, step plan.Step) {
		for _, op := range step.Ops {
			if op.Key == keys.Nodes.Node(step.Node) {
				fenced = append(fenced, step.Node)
			}
		}
		if p.NeedsRecords {
			synced = append(synced, step.Node)
		}
	}
	w.label("role=db", nodes[0])
	w.run(time.Minute)
	w.publish(labels.Set{}, nodes[1])
	w.run(time.Minute)
	w.wantAt("1", nodes[2])
	if !slices.Equal(fenced, nodes[1:2]) || !slices.Equal(synced, nodes[1:2]) {
		t.Errorf("the record was checked for %s, and read afresh for %s", fenced, synced)
	}
}

func TestOverridesFollowPublishedLabelsAndWaitForUnknownOnes(t *testing.T) {
	w := newWorld(t)
	nodes := w.addHosts(3, agent)
	w.publish(labels.Set{tier: "edge"}, nodes[:2]...)
	w.deploy(logs, "1", "overrides: [{when: "+tier+"=edge, manifest: {config: {version: 2}}}]")
	w.run(time.Minute)
	w.wantAt("2", nodes[:2]...)
	w.wantReasons(logs, reasons{status.Running: 2, status.MissingValue: 1})

	w.put(keys.Nodes.Node(nodes[0]), `{"conditions": [{"type": "Ready", "status": true}]}`)
	w.publish(labels.Set{}, nodes[1:]...)
	w.run(time.Hour)
	w.wantAt("2", nodes[0])
	w.wantAt("1", nodes[1:]...)
}

func TestANewPodChecksOnlyTheLabelsThatMayBeStale(t *testing.T) {
	for _, c := range []struct {
		reads string
		fresh bool
		want  []keys.Tree
	}{
		{"overrides: [{when: size=big, manifest: {config: {version: 2}}}]", false, []keys.Tree{keys.NodeLabels}},
		{"overrides: [{when: size=big, manifest: {config: {version: 2}}}]", true, nil},
		{"overrides: [{when: " + tier + "=edge, manifest: {config: {version: 2}}}]", true, []keys.Tree{keys.NodeLabels, keys.Nodes}},
		{"rollout: {by: " + tier + "}", true, []keys.Tree{keys.NodeLabels, keys.Nodes}},
		{"rollout: {canary_selector: " + tier + "=edge}", true, []keys.Tree{keys.NodeLabels, keys.Nodes}},
	} {
		w := newWorld(t)
		w.publish(labels.Set{tier: "edge"}, w.addHosts(1, agent)...)
		w.deploy(logs, "1", c.reads)
		w.catchUp("")
		p := plan.New(logs, "").Plan(plan.Input{Fleet: w.state, Stored: &setstate.Folder{Ref: logs}, Now: w.now, FreshLabels: c.fresh, MaxWrites: 1})
		if len(p.Steps) != 1 {
			t.Fatalf("%s: the steps are %+v", c.reads, p.Steps)
		}
		checked := slices.DeleteFunc([]keys.Tree{keys.NodeLabels, keys.Nodes}, func(tree keys.Tree) bool {
			return !slices.ContainsFunc(p.Steps[0].Ops, func(op kv.Op) bool { return tree.Holds(op.Key) })
		})
		if !slices.Equal(checked, c.want) {
			t.Errorf("%s, fresh %t: it checks %v, want %v", c.reads, c.fresh, checked, c.want)
		}
	}
}

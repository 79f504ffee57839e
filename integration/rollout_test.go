package integration

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/status"
	"github.com/dsfarm/dsfarm/internal/testrig"
)

func TestADaemonRollsAcrossAgentsAndABadRevisionIsRolledBack(t *testing.T) {
	t.Parallel()
	f := newFleet(t).withPager()
	f.startFarm()
	var nodes []*node
	for _, name := range names("web", 3) {
		nodes = append(nodes, f.startNode(name, "--label", "role=web"))
	}
	d, set := f.newDaemon("app"), ds("app")
	deploy := func(manifest, timeout string) {
		f.apply(set, fmt.Sprintf("node_selector: role=web\ntimeout: %s\nrollout: {min_ready: 200ms, auto_rollback: true}\nmanifest: %s", timeout, manifest))
	}
	deploy(d.manifest("config: {v: 1}"), "1m")
	f.waitState(set, status.Converged)
	deploy(d.manifest("config: {v: 2}"), "1m")
	good := f.waitState(set, status.Converged)
	for _, n := range nodes {
		d.waitOne(n, 2)
	}

	deploy(d.manifest("config: {v: 3}", "status: {command: [false]}"), "2s")
	f.waitStatus(set, "a finished rollback", func(st status.Status) bool {
		return st.State == status.RolledBack && st.Revision == good.Revision && st.Updated == 3 && st.Available == 3
	})
	f.waitOpen("rolled_back")
	d.waitOne(nodes[1], 2)
	d.waitOne(nodes[2], 2)

	deploy(d.manifest("config: {v: 4}"), "1m")
	f.waitState(set, status.Converged)
	f.waitOpen()
	d.waitOne(nodes[2], 3)
	if kept := f.Keys(keys.History(set) + "manifests/"); len(kept) != 4 {
		t.Errorf("the history holds %v", kept)
	}
}

// prepare does what P2's preparer does once it has launched a pod.
func (f *fleet) prepare(pod string, nodes ...string) {
	for _, node := range nodes {
		intent, _ := f.Get("intent/" + node + "/" + pod)
		f.Put("reality/"+node+"/"+pod, intent)
		f.Put("health/"+pod+"/"+node, `{"Status":"passing","Time":"2020-01-01T00:00:00Z","Expires":"2120-01-01T00:00:00Z"}`)
	}
}

func (f *fleet) intentsWith(pod, text string) []string {
	return slices.DeleteFunc(f.intents(pod), func(node string) bool {
		intent, _ := f.Get("intent/" + node + "/" + pod)
		return !strings.Contains(intent, text)
	})
}

func TestASilencedNodeStaysChargedAcrossAFailover(t *testing.T) {
	t.Parallel()
	f := newFleet(t).withPager()
	nodes, set := names("web", 5), ds("app")
	f.label("role=web", nodes...)
	first := f.startFarm("--name", "first")
	deploy := func(version, deadline string) {
		f.apply(set, "node_selector: role=web\nrollout: {min_ready: 100ms, progress_deadline: "+deadline+"}\nmanifest: {id: app, config: {v: "+version+"}}")
	}
	deploy("good", "10m")
	f.waitIntents("app", nodes...)
	f.prepare("app", nodes...)
	f.waitState(set, status.Converged)

	deploy("fatal", "1s")
	testrig.Eventually(t, "the first update", func() bool { return len(f.intentsWith("app", "fatal")) > 0 })
	f.Delete("health/app/web01")
	f.waitState(set, status.Stalled)
	wantText(t, f.waitOpen("rollout_stalled")[0].Summary, "web01")

	first.stop()
	f.startFarm("--name", "second")
	f.waitStatus(set, "the second farm's account", func(st status.Status) bool { return st.Farm == "second" && st.Available == 4 })
	f.label("role=web", "web06")
	f.waitIntents("app", append(nodes, "web06")...)
	if got := f.intentsWith("app", "fatal"); !slices.Equal(got, nodes[:1]) {
		t.Errorf("the fatal revision is on %v", got)
	}
	f.waitState(set, status.Stalled)

	deploy("good", "10m")
	f.prepare("app", "web06")
	f.waitState(set, status.Converged)
	f.waitOpen()
	if incidents := f.incidents("rollout_stalled"); len(incidents) != 1 {
		t.Errorf("incidents: %+v", incidents)
	}
}

func TestP2sControllerIsTakenOverAndDrained(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	f.CLI("kv", "import", "@testdata/p2-tree.json")
	set := rc("7e1db6ca-a318-44a1-b66c-4a0369c992d7")
	before := f.Snapshot("")
	f.startFarm()
	if st := f.waitState(set, status.Converged); st.Desired != 3 || st.Available != 3 {
		t.Errorf("the status is %s", status.Encode(st))
	}
	f.wantUntouched(before)

	record, _ := f.Get(keys.Spec(set))
	f.apply(set, strings.Replace(record, `"static_strategy"`, `"dynamic_strategy","rollout":{"min_ready":"100ms"}`, 1))
	f.CLI("kv", "put", "dsfarm/taints/web01.example.test/draining", "new disks")
	web := func(numbers ...int) (nodes []string) {
		for _, n := range numbers {
			nodes = append(nodes, fmt.Sprintf("web%02d.example.test", n))
		}
		return nodes
	}
	f.waitStatus(set, "a surge", func(st status.Status) bool { return st.Scheduled == 4 && st.Reasons[status.Removing] == 1 })
	f.waitIntents("storefront", web(1, 2, 3, 4)...)
	f.prepare("storefront", web(4)...)
	f.waitIntents("storefront", web(2, 3, 4)...)
	ours, _ := f.Get("labels/pod/web04.example.test/storefront")
	if p2s, _ := f.Get("labels/pod/web02.example.test/storefront"); ours != p2s {
		t.Errorf("the new replica's labels are %s, where P2 writes %s", ours, p2s)
	}

	f.apply(set, strings.Replace(record, `"replicas_desired":3,`, "", 1))
	f.waitState(set, status.Invalid)
	f.waitIntents("storefront", web(2, 3, 4)...)
}

func TestTwoFarmsCannotBothGiveAwayAPort(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	nodes := names("web", 20)
	for _, node := range nodes {
		f.Put("dsfarm/nodes/"+node, `{"conditions":[{"type":"Ready","status":true}]}`)
	}
	f.startFarm()
	f.startFarm()
	pods := names("pod", 6)
	for _, pod := range pods {
		f.Put(keys.Spec(ds(pod)), "{node_selector: role=web, tolerations: [not_ready], manifest: {id: "+pod+", ports: [80]}}")
	}
	for _, pod := range pods {
		f.waitProblem(ds(pod), status.NoNodes)
	}
	f.label("role=web", nodes...)
	for _, pod := range pods {
		f.waitStatus(ds(pod), "every node decided", func(st status.Status) bool { return st.Scheduled+st.Reasons[status.PortConflict] == len(nodes) })
	}
	for _, node := range nodes {
		if intents := f.Keys("intent/" + node + "/"); len(intents) != 1 {
			t.Errorf("port 80 went to %v", intents)
		}
	}
}

package integration

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/dsfarm/dsfarm/internal/admin"
	"github.com/dsfarm/dsfarm/internal/admin/forecast"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/status"
	"github.com/dsfarm/dsfarm/internal/testrig"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// placement is one pod as Consul has it.
type placement struct{ owner, intent string }

// placements returns every intent, by <node>/<pod>.
func (f *fleet) placements() map[string]placement {
	f.t.Helper()
	pairs, _, err := f.Client.KV().List("", nil) // one read, so that no transaction is seen in part
	if err != nil {
		f.t.Fatal(err)
	}
	all := map[string]placement{}
	for _, pair := range pairs {
		if at, ok := strings.CutPrefix(pair.Key, string(keys.Intents)); ok {
			all[at] = placement{intent: string(pair.Value)}
		} else if at, ok := strings.CutPrefix(pair.Key, string(keys.PodLabels)); ok {
			var labels map[string]string
			_ = json.Unmarshal(pair.Value, &labels)
			p := all[at]
			p.owner = "ds/" + labels[keys.DaemonSetLabel]
			if labels[keys.ControllerLabel] != "" {
				p.owner = "rc/" + labels[keys.ControllerLabel]
			}
			all[at] = p
		}
	}
	return all
}

// happened lists the differences between two placements, as "ds/logs gain web01".
func happened(before, after map[string]placement) (effects []string) {
	for at, is := range after {
		node, _, _ := strings.Cut(at, "/")
		was, existed := before[at]
		switch {
		case !existed:
			effects = append(effects, is.owner+" gain "+node)
		case was.owner == "" && is.owner != "":
			effects = append(effects, is.owner+" adopt "+node)
		case was.owner != is.owner:
			effects = append(effects, is.owner+" take_over "+node, was.owner+" hand_over "+node)
		}
		if existed && was.intent != is.intent {
			effects = append(effects, is.owner+" update "+node)
		}
	}
	for at, was := range before {
		if _, kept := after[at]; !kept {
			node, _, _ := strings.Cut(at, "/")
			effects = append(effects, was.owner+" lose "+node)
		}
	}
	slices.Sort(effects)
	return effects
}

func foretold(sets []forecast.Set, when func(forecast.Set) forecast.Effects) (effects []string) {
	for _, set := range sets {
		e := when(set)
		for name, nodes := range map[string][]types.NodeName{
			"gain": e.Gain, "lose": e.Lose, "update": e.Update, "adopt": e.Adopt, "take_over": e.TakeOver, "hand_over": e.HandOver, "repair": e.Repair,
		} {
			for _, node := range nodes {
				effects = append(effects, fmt.Sprintf("%s %s %s", set.Name, name, node))
			}
		}
	}
	slices.Sort(effects)
	return effects
}

// launchAll does what every node's preparer would.
func (f *fleet) launchAll(pods map[string]placement) {
	for at, p := range pods {
		if reality, _ := f.Get("reality/" + at); reality != p.intent {
			node, pod, _ := strings.Cut(at, "/")
			f.prepare(pod, node)
		}
	}
}

// planThenApply fails unless the farm does just what plan said: first while no
// node launches anything, and then while all do.
func (f *fleet) planThenApply(specs ...string) (o admin.Outcome) {
	f.t.Helper()
	var files []string
	for _, spec := range specs {
		files = append(files, "-f", f.file(spec))
	}
	before, stored := f.placements(), f.Snapshot("daemon_sets/")
	out, code := f.run(append([]string{"plan", "-o", "json"}, files...)...)
	if err := json.Unmarshal([]byte(out), &o); err != nil || code != 0 {
		f.t.Fatalf("plan exited with %d: %v\n%s", code, err, out)
	}
	if !maps.Equal(stored, f.Snapshot("daemon_sets/")) {
		f.t.Fatal("plan wrote a spec")
	}
	if out, code := f.run(append([]string{"apply", "--force"}, files...)...); code != 0 {
		f.t.Fatal(out)
	}

	for _, launching := range []bool{false, true} {
		want := foretold(o.Sets, func(set forecast.Set) forecast.Effects {
			if launching {
				return set.Eventually
			}
			return set.Now
		})
		testrig.EventuallyNil(f.t, fmt.Sprintf("with launching %t, %q", launching, want), func() error {
			after := f.placements()
			if launching {
				f.launchAll(after)
			}
			if got := happened(before, after); !slices.Equal(got, want) {
				return fmt.Errorf("the farm did %q", got)
			}
			return nil
		})
		// A farm reports once it has no step left, so it has then done no more.
		for _, set := range o.Sets {
			f.waitStatus(set.SetRef, fmt.Sprintf("%+v", set), func(st status.Status) bool { return !launching || endsAs(set, st) })
		}
		if got := happened(before, f.placements()); !slices.Equal(got, want) {
			f.t.Fatalf("plan said %q, and the farm went on to %q", want, got)
		}
	}
	return o
}

func endsAs(set forecast.Set, st status.Status) bool {
	for _, w := range set.Waiting {
		if st.Reasons[w.Reason] != len(w.Nodes) {
			return false
		}
	}
	return st.State == set.State && st.Revision == set.Revision && st.Reasons[status.RemovalHeld] == len(set.Guard.Nodes) && st.Reasons[status.Starting] == 0
}

func TestPlanForetellsWhatTheFarmDoes(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	f.label("role=web", names("web", 12)...)
	f.label("role=db", names("db", 3)...)
	f.label("role=cache", names("cache", 2)...)
	f.Put("dsfarm/taints/web12/cordoned", "")
	f.Put("intent/web01/logship", "id: logship\nconfig:\n  v: 1\n")
	f.Put("intent/cache01/proxy", "id: proxy\nports: [80]\n")
	f.prepare("logship", "web01")
	f.startFarm()
	set := func(id, selector, manifest, rollout string, more ...string) string {
		return fmt.Sprintf("id: %s\nnode_selector: %s\nmanifest: {%s}\nrollout: {min_ready: 0s, %s}\n%s", id, selector, manifest, rollout, strings.Join(more, "\n"))
	}
	want := func(what string, got, want any) {
		t.Helper()
		if !reflect.DeepEqual(got, want) {
			t.Fatalf("%s: plan said %v, want %v", what, got, want)
		}
	}

	logs := f.planThenApply(set("logs", "role in (web,db)", "id: logship, config: {v: 1}", "max_starting: 8")).Sets[0]
	want("a first install", []int{len(logs.Now.Adopt), len(logs.Now.Gain), len(logs.Eventually.Gain)}, []int{1, 8, 13})
	want("a gate", logs.Waiting[0].Reason, status.Cordoned)

	v2 := "id: logship, config: {v: 2}"
	logs = f.planThenApply(set("logs", "role in (web,db)", v2, "max_unavailable: 4, canary: 2")).Sets[0]
	want("a canary", []int{len(logs.Now.Update), len(logs.Eventually.Update)}, []int{2, 14})

	o := f.planThenApply(set("logs", "role=web", v2, ""), set("dblogs", "role=db", "id: logship, config: {v: 3}", ""))
	want("a handover", o.Handovers, []forecast.Handover{{PodID: "logship", From: "ds/logs", To: "ds/dblogs", Nodes: []types.NodeName{"db01", "db02", "db03"}}})

	o = f.planThenApply(set("dblogs", "role=cache", "id: logship, ports: [80]", ""))
	want("a move", []int{len(o.Sets[0].Now.Lose), len(o.Sets[0].Eventually.Gain)}, []int{3, 1})
	want("a port in use", o.Sets[0].Waiting[0].Reason, status.PortConflict)

	app := f.planThenApply(set("app", "role=web", "id: app", "canary: 1", "replicas_desired: 3")).Sets[0]
	want("replicas", len(app.Eventually.Gain), 3)
	app = f.planThenApply(set("app", "role=db", "id: app", "", "replicas_desired: 3")).Sets[0]
	want("replicas that move", []int{len(app.Now.Gain), len(app.Now.Lose), len(app.Eventually.Lose)}, []int{3, 0, 3})

	logs = f.planThenApply(set("logs", "role=wbe", v2, "")).Sets[0]
	want("the guard", []int{len(logs.Guard.Nodes), len(logs.Eventually.Lose)}, []int{11, 0})
}

func TestDeleteKeepingPodsDisturbsNoProcess(t *testing.T) {
	t.Parallel()
	f := newFleet(t).withPager()
	f.startFarm()
	n, d, set := f.startNode("web01", "--label", "role=web"), f.newDaemon("app"), ds("app")
	f.label("role=web", names("p2-", 150)...) // several transactions' worth
	f.apply(set, quickSpec("role=web", d.manifest()))
	f.waitStatus(set, "151 pods", func(st status.Status) bool { return st.Scheduled == 151 })
	d.waitOne(n, 1)
	intents := f.Snapshot("intent/")

	// The first run is cut off after it has disowned some of the pods.
	var batches atomic.Int32
	f.withProxy().proxy.Set(testrig.Cut().When(func(r testrig.Request) bool {
		return r.IsTxn() && strings.Contains(string(r.Body), "labels/pod/") && batches.Add(1) > 1
	}))
	out, code := f.run("delete", "ds/app", "--keep-pods")
	wantText(t, out, "keep running", "dsfarm enable ds/app")
	if code != 1 {
		t.Fatalf("the exit code is %d", code)
	}
	left := len(f.Keys("labels/pod/"))
	if st := f.waitStatus(set, "the pods that are left", func(st status.Status) bool { return st.Scheduled == left }); st.State != status.Disabled || left == 0 || left == 151 {
		t.Fatalf("the set is %s, with %d pods", st.State, left)
	}

	// The second is interrupted, and says where that leaves things.
	faulted := f.proxy.Stats().Faulted
	f.proxy.Set(testrig.Delay(testrig.Deadline).When(testrig.Request.IsTxn))
	second := f.start("delete", "ds/app", "--keep-pods")
	testrig.Eventually(t, "a transaction to hang", func() bool { return f.proxy.Stats().Faulted > faulted })
	second.Signal(os.Interrupt)
	if code := second.Wait(); code != 130 {
		t.Fatalf("the exit code is %d", code)
	}
	wantText(t, second.Output(), "Run the command again")

	f.proxy.Set(testrig.Pass())
	if out, code := f.run("delete", "ds/app", "--keep-pods"); code != 0 {
		t.Fatal(out)
	}
	f.waitGone("daemon_sets/", "labels/pod/", "dsfarm/status/", "dsfarm/approvals/daemon_sets/")
	f.wantUntouched(intents)
	d.wantUndisturbed(n)
	if incidents := f.pager.Incidents(); len(incidents) > 0 {
		t.Errorf("someone was paged: %+v", incidents)
	}
}

func TestPlanForetellsThatADeadNodesChargeFillsTheBudget(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	nodes := names("web", 4)
	f.label("role=web", nodes...)
	f.startFarm()
	app := func(version string, budget int) string {
		return fmt.Sprintf("id: app\nnode_selector: role=web\nrollout: {min_ready: 0s, max_unavailable: %d}\nmanifest: {id: app, config: {v: %s}}", budget, version)
	}
	f.apply(ds("app"), app("good", 1))
	f.waitIntents("app", nodes...)
	f.prepare("app", nodes...)
	f.waitRunning("app", len(nodes))
	f.apply(ds("app"), app("fatal", 1))
	testrig.Eventually(t, "the first update", func() bool { return len(f.intentsWith("app", "fatal")) > 0 })
	f.Delete("health/app/web01")
	f.waitReason(ds("app"), status.Unhealthy, 1)

	for budget, want := range map[int][]types.NodeName{1: {"web01"}, 2: {"web01", "web02", "web03", "web04"}} {
		var planned forecast.Forecast
		f.must(json.Unmarshal([]byte(f.expect(0, "", "plan -o json -f "+f.file(app("mended", budget)))), &planned))
		if got := planned.Sets[0].Eventually.Update; !slices.Equal(got, want) {
			t.Errorf("with a budget of %d, plan says that %v are updated, want %v", budget, got, want)
		}
	}
	f.apply(ds("app"), app("mended", 1))
	f.waitReason(ds("app"), status.Waiting, 3)
	if got := f.intentsWith("app", "mended"); !slices.Equal(got, nodes[:1]) {
		t.Errorf("the farm has updated %v", got)
	}
}

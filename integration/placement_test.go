package integration

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dsfarm/dsfarm/internal/store/events"
	"github.com/dsfarm/dsfarm/internal/store/status"
	"github.com/dsfarm/dsfarm/internal/testrig"
)

func TestEmptySelectorLandsEverywhereHealsAndClears(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	f.startFarm("--name", "one")
	f.CLI("kv", "put", "labels/node/a", "role=web")
	f.CLI("kv", "put", "labels/node/b", `{"role": "db"}`)
	f.CLI("kv", "put", "labels/node/c", "{}")
	const manifest = "# byte for byte\nid:   logship\n"
	f.apply(ds("logs"), "node_selector: \"\"\nmanifest: |\n  # byte for byte\n  id:   logship\n")
	f.waitIntents("logship", "a", "b", "c")
	f.waitOwner("a", "logship", ds("logs"))
	f.waitStatus(ds("logs"), "3 pods", func(st status.Status) bool { return st.Desired == 3 && st.Scheduled == 3 && st.Updated == 3 })
	wantText(t, f.CLI("kv", "get", "dsfarm/status/daemon_sets/logs"), "\n  \"state\": \"unreported\",\n", `"farm": "one"`)

	f.CLI("kv", "delete", "intent/a/logship")
	f.CLI("kv", "put", "intent/b/logship", "id: logship\nrun_as: root")
	f.CLI("kv", "put", "intent/c/logship", "{not a manifest")
	for _, node := range []string{"a", "b", "c"} {
		testrig.Eventually(t, "the intent of "+node+" to come back", func() bool {
			intent, _ := f.Get("intent/" + node + "/logship")
			return intent == manifest
		})
	}

	f.CLI("kv", "delete", "daemon_sets/logs")
	f.waitGone("intent/", "labels/pod/", "dsfarm/status/", "dsfarm/revisions/daemon_sets/", "lock/")
	for _, kind := range []string{"new_revision", "scheduled", "repaired", "deleted", "unscheduled"} {
		if history := f.events(ds("logs")); !slices.ContainsFunc(history, func(e events.Event) bool { return e.Type == kind }) {
			t.Errorf("the history has no %s event: %+v", kind, history)
		}
	}
}

func TestPodFollowsItsLabel(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	f.label("role=db", "a", "b")
	f.startFarm()
	selections := map[string]string{
		"text":  "node_selector: role=web",
		"map":   "node_selector: {role: web}",
		"terms": "node_affinity:\n  - gpu\n  - matchExpressions: [{key: role, operator: In, values: [web, edge]}]",
	}
	for id, selection := range selections {
		f.apply(ds(id), selection+"\nmanifest: {id: "+id+"}")
	}
	for id := range selections {
		f.waitProblem(ds(id), status.NoNodes)
	}
	if got := f.Keys("intent/"); len(got) > 0 {
		t.Fatalf("no node matches, yet there is %v", got)
	}

	f.CLI("kv", "put", "labels/node/b", "role=web")
	for id := range selections {
		f.waitIntents(id, "b")
		f.waitReason(ds(id), status.NotSelected, 1)
	}
	f.CLI("kv", "put", "labels/node/b", "role=db")
	f.waitGone("intent/", "labels/pod/")
}

func TestNodeNameAndSelectorMustBothHold(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	f.label("role=web", "web1", "web10")
	f.apply(ds("probe"), spec("probe", "role=web", "node_name: web1"))
	f.startFarm()
	f.waitReason(ds("probe"), status.NotSelected, 1)
	f.waitIntents("probe", "web1")

	f.apply(ds("probe"), spec("probe", "role=web", "node_name: web10"))
	f.waitIntents("probe", "web10")
	f.label("role=db", "web10")
	f.waitIntents("probe")
}

func TestUnownedPodIsAdoptedInPlace(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	f.label("role=web", "a")
	f.label("role=db", "b")
	f.Put("intent/a/logship", "id: logship # placed by hand")
	f.Put("labels/pod/a/logship", `{"team":"infra"}`)
	f.Put("intent/b/logship", "id: logship")
	before := f.Snapshot("intent/")
	f.apply(ds("logs"), spec("logship", "role=web"))
	f.startFarm()

	f.waitOwner("a", "logship", ds("logs"))
	f.waitStatus(ds("logs"), "1 pod", func(st status.Status) bool { return st.Updated == 1 })
	f.wantUntouched(before)
	wantText(t, f.CLI("kv", "get", "labels/pod/a/logship"), `"team":"infra"`)

	f.Delete("daemon_sets/logs")
	f.waitGone("dsfarm/status/")
	f.waitIntents("logship", "b")
}

func TestDisabledSetChangesNothingUntilEnabled(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	f.label("role=web", "a", "b")
	f.apply(ds("logs"), spec("logship", "role=web"))
	f.startFarm()
	f.waitIntents("logship", "a", "b")

	const changed = "node_selector: role=web\nmanifest: {id: logship, config: {level: debug}}\n"
	f.apply(ds("logs"), changed+"disabled: true")
	f.waitState(ds("logs"), status.Disabled)
	before := f.Snapshot("intent/")
	f.label("role=db", "a")
	f.label("role=web", "c")
	f.waitReason(ds("logs"), status.Waiting, 1)
	f.outlastRemovalDelay()
	f.wantUntouched(before)
	f.waitIntents("logship", "a", "b")

	f.apply(ds("logs"), changed)
	f.waitIntents("logship", "b", "c")
	testrig.Eventually(t, "the new manifest on b", func() bool {
		intent, _ := f.Get("intent/b/logship")
		return strings.Contains(intent, "debug")
	})
}

// outlastRemovalDelay returns once a new set has gained a pod and lost it again:
// longer than any removal that was already due would have taken. It leaves a
// node named marker, with no labels.
func (f *fleet) outlastRemovalDelay() {
	f.t.Helper()
	f.label("marker=yes", "marker")
	f.Put("daemon_sets/marker", spec("marker", "marker"))
	f.waitIntents("marker", "marker")
	f.label("{}", "marker")
	f.waitIntents("marker")
}

func TestPrefixHoldsEveryKey(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	f.label("{}", "outside")
	f.Put("daemon_sets/outside", spec("outside", ""))
	f.Put("team/a/labels/node/inside", "{}")
	f.Put("team/a/daemon_sets/logs", spec("logship", ""))
	f.Put("team/a/daemon_sets/broken", "node_selector: a=b")
	f.startFarm("--prefix", "/team/a/")

	testrig.Eventually(t, "the pod and both statuses", func() bool {
		return f.Index("team/a/intent/inside/logship") != 0 && len(f.Keys("team/a/dsfarm/status/")) == 2
	})
	wantText(t, f.CLI("kv", "get", "team/a/dsfarm/status/daemon_sets/broken"), "consul kv put team/a/daemon_sets/broken")
	outside := slices.DeleteFunc(f.Keys(""), func(key string) bool { return strings.HasPrefix(key, "team/a/") })
	if want := []string{"daemon_sets/outside", "labels/node/outside"}; !slices.Equal(outside, want) {
		t.Errorf("the keys outside the prefix are %v, want %v", outside, want)
	}
	if got := f.Keys("team/a/intent/"); len(got) != 1 {
		t.Errorf("the intents are %v, want one", got)
	}
}

func TestALabelWrittenBeforeASpecAppliesToIt(t *testing.T) {
	t.Parallel()
	f, set := newFleet(t).withProxy(), ds("app")
	f.label("role=web", "a", "b", "c")
	f.startFarm()
	hold := f.proxy.HoldReply(func(r testrig.Request) bool { return r.Under("labels/node/") && r.Query.Has("index") })
	f.label("role=web,size=big", "b")
	f.label("role=db", "c")
	hold.Await()
	defer hold.Release()
	f.apply(set, spec("app", "role=web", "overrides: [{when: size=big, manifest: {config: {size: large}}}]"))
	f.waitValue("intent/a/app", "app")
	if all, large := f.intents("app"), f.intentsWith("app", "large"); !slices.Equal(all, []string{"a", "b"}) || !slices.Equal(large, []string{"b"}) {
		t.Errorf("the pod is on %v, and the override on %v", all, large)
	}
}

func TestATaintWrittenBeforeASpecAppliesToIt(t *testing.T) {
	t.Parallel()
	f, set := newFleet(t).withProxy(), ds("app")
	f.label("role=web", "a", "b")
	f.startFarm()
	hold := f.proxy.HoldReply(func(r testrig.Request) bool { return r.Under("dsfarm/taints/") && r.Query.Has("index") })
	f.Put("dsfarm/taints/b/repair", "")
	hold.Await()
	time.AfterFunc(time.Second, hold.Release) // the watch is this much slower than that of the specs
	f.apply(set, spec("app", "role=web"))
	f.waitReason(set, status.Tainted, 1)
	f.waitIntents("app", "a")
}

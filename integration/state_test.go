package integration

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/status"
)

func TestASetThatLosesItsStateFreezesUntilItIsBack(t *testing.T) {
	t.Parallel()
	f, set := newFleet(t).withPager(), ds("app")
	f.label("role=web", "a", "b", "c")
	deploy := func(version string) {
		f.apply(set, "node_selector: role=web\nrollout: {min_ready: 0s, max_unavailable: 1}\nmanifest: {id: app, config: {v: "+version+"}}")
	}
	deploy("old")
	f.startFarm()
	f.waitIntents("app", "a", "b", "c")
	f.prepare("app", "a", "b", "c")
	f.waitState(set, status.Converged)
	deploy("fatal")
	f.waitStatus(set, "a charge", func(st status.Status) bool { return st.Charged == 1 })
	f.CLI("kv", "delete", "health/app/a")
	f.waitReason(set, status.Unhealthy, 1)
	saved, _ := f.Get(keys.State(set))

	for _, way := range []func(){
		func() { f.Put(keys.State(set), saved) },
		func() { f.Put(keys.Approval(set), "reset") },
	} {
		f.CLI("kv", "delete", keys.State(set))
		deploy("worse")
		f.waitState(set, status.Frozen)
		f.waitOpen("state_lost")
		if output, code := f.run("rollout", "status", set.String()); code != 1 || !strings.Contains(output, "frozen") {
			t.Errorf("rollout status exits with %d and says:\n%s", code, output)
		}
		deploy("fatal")
		way()
		f.waitStatus(set, "the charge again", func(st status.Status) bool { return st.State == status.Progressing && st.Charged == 1 })
		f.waitOpen()
		if old := f.intentsWith("app", "old"); !slices.Equal(old, []string{"b", "c"}) {
			t.Fatalf("only %v still have the old revision", old)
		}
	}
}

func TestTheLeaderStoresSinceWhenANodeIsDown(t *testing.T) {
	t.Parallel()
	f, set, nodes := newFleet(t).withPager(), ds("app"), names("web", 3)
	f.label("role=web", nodes...)
	f.apply(set, spec("app", "role=web", "max_removals: 0"))
	first := f.startFarm()
	f.waitIntents("app", nodes...)
	for _, node := range nodes[1:] {
		f.Put("dsfarm/nodes/"+node, "{}")
		f.waitValue("dsfarm/revisions/down/"+node, "Z")
	}
	first.stop()

	f.Put("dsfarm/revisions/down/"+nodes[1], time.Now().Add(-time.Hour).Format(time.RFC3339))
	f.CLI("kv", "delete", "labels/node/"+nodes[1])
	output, _ := f.run("explain", set.String(), nodes[1])
	wantText(t, output, "the node is long down")
	f.startFarm()
	f.waitIntents("app", nodes[0], nodes[2])
	if incidents := f.pager.Incidents(); len(incidents) > 0 {
		t.Errorf("the retirement paged: %+v", incidents)
	}
	f.CLI("kv", "delete", "-recurse", "dsfarm/nodes/")
	f.waitGone("dsfarm/revisions/down/")
}

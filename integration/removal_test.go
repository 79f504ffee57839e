package integration

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/hashicorp/consul/api"

	"github.com/dsfarm/dsfarm/internal/store/status"
	"github.com/dsfarm/dsfarm/internal/testrig"
)

// logsOn returns a fleet whose set ds/logs has put logship on the nodes.
func logsOn(t *testing.T, nodes []string, more ...string) (*fleet, *farm) {
	t.Helper()
	f := newFleet(t).withPager().withProxy()
	f.label("role=web", nodes...)
	f.apply(ds("logs"), spec("logship", "role=web", more...))
	running := f.startFarm()
	f.waitIntents("logship", nodes...)
	return f, running
}

// labelAtOnce relabels nodes in one transaction.
func (f *fleet) labelAtOnce(labels string, nodes ...string) {
	f.t.Helper()
	var ops api.TxnOps
	for _, node := range nodes {
		ops = append(ops, &api.TxnOp{KV: &api.KVTxnOp{Verb: api.KVSet, Key: "labels/node/" + node, Value: []byte(labels)}})
	}
	if ok, reply, _, err := f.Client.Txn().Txn(ops, nil); !ok {
		f.t.Fatalf("relabel %v: %v %+v", nodes, err, reply)
	}
}

func TestMassUnlabellingIsHeldUntilApproved(t *testing.T) {
	t.Parallel()
	nodes := names("web", 20)
	f, first := logsOn(t, nodes)
	before := f.Snapshot("intent/")
	const approval = "dsfarm/approvals/daemon_sets/logs"

	f.labelAtOnce("{}", nodes[1:]...)
	f.waitState(ds("logs"), status.Held)
	wantText(t, fmt.Sprint(f.waitOpen("removals_held")[0].Details), "consul kv put "+approval+" 19")
	f.wantUntouched(before)

	first.stop()
	f.startFarm()
	f.CLI("kv", "put", approval, "yes please")
	f.waitProblem(ds("logs"), status.InvalidApproval)
	f.waitReason(ds("logs"), status.RemovalHeld, 19)
	f.wantUntouched(before)

	f.CLI("kv", "put", approval, "4")
	f.waitIntents("logship", append([]string{nodes[0]}, nodes[5:]...)...)
	f.waitGone(approval)
	f.waitReason(ds("logs"), status.RemovalHeld, 15)

	f.CLI("kv", "put", approval, "15\n")
	f.waitIntents("logship", nodes[0])
	f.waitOpen()
	f.waitGone(approval)
	if got := f.pager.Incidents(); len(got) != 1 {
		t.Errorf("want one incident, got %+v", got)
	}
}

func TestUnlabellingOneByOneIsHeldAfterTheTenth(t *testing.T) {
	t.Parallel()
	nodes := names("web", 20)
	f, first := logsOn(t, nodes)
	for i, node := range nodes[:10] {
		if i == 5 { // the count is in Consul, so a restart does not clear it
			first.stop()
			f.startFarm()
		}
		f.label("{}", node)
		f.waitIntents("logship", nodes[i+1:]...)
	}
	before := f.Snapshot("intent/")
	f.label("{}", nodes[10])
	f.waitReason(ds("logs"), status.RemovalHeld, 1)
	f.waitOpen("removals_held")

	f.label("role=web", nodes[10])
	f.waitOpen()
	f.waitState(ds("logs"), status.Unreported)
	f.wantUntouched(before)
}

func TestRemovalGraceKeepsAPodUntilItEnds(t *testing.T) {
	t.Parallel()
	f, _ := logsOn(t, []string{"a", "b"}, "removal_grace: 1h")
	before := f.Snapshot("intent/")
	f.label("{}", "a", "b")
	f.waitReason(ds("logs"), status.Removing, 2)
	f.outlastRemovalDelay()
	f.wantUntouched(before)

	f.label("role=web", "a")
	f.apply(ds("logs"), spec("logship", "role=web", "removal_grace: 1s"))
	f.waitIntents("logship", "a")
	delete(before, "intent/b/logship")
	f.wantUntouched(before)
}

func TestEmptyLabelTreeAlwaysHolds(t *testing.T) {
	t.Parallel()
	f, _ := logsOn(t, []string{"a", "b"}, "max_removals: 100%")
	before := f.Snapshot("intent/")
	f.CLI("kv", "delete", "-recurse", "labels/node/")
	wantText(t, f.waitProblem(ds("logs"), "removals_held").Message, "labels/node/ is empty")
	f.waitOpen("removals_held")

	f.label("role=web", "a", "b")
	f.waitOpen()
	f.wantUntouched(before)
}

// threeSets returns a fleet in which the sets a, b and c each have a pod on web.
func threeSets(t *testing.T) (*fleet, *farm) {
	t.Helper()
	f := newFleet(t).withPager()
	f.label("{}", "web")
	running := f.startFarm()
	for _, id := range []string{"a", "b", "c"} {
		f.Put("daemon_sets/"+id, spec(id, ""))
		f.waitReason(ds(id), status.Starting, 1)
	}
	return f, running
}

func TestRecursiveDeleteOfSpecsRemovesNothing(t *testing.T) {
	t.Parallel()
	f, _ := threeSets(t)
	before := f.Snapshot("intent/")
	f.CLI("kv", "delete", "-recurse", "daemon_sets/")
	f.waitOpen("removals_held", "removals_held", "removals_held")
	for _, id := range []string{"a", "b", "c"} {
		wantText(t, f.waitProblem(ds(id), "removals_held").Message, "3 specs vanished at once", "dsfarm/revisions/daemon_sets/"+id+"/spec")
	}
	f.outlastRemovalDelay()
	f.wantUntouched(before)

	// Both ways out that the page names.
	f.apply(ds("a"), f.CLI("kv", "get", "dsfarm/revisions/daemon_sets/a/spec"))
	f.CLI("kv", "put", "dsfarm/approvals/daemon_sets/b", "1")
	f.waitOpen("removals_held")
	f.waitState(ds("a"), status.Unreported)
	f.waitGone("intent/web/b", "dsfarm/status/daemon_sets/b")
	delete(before, "intent/web/b")
	f.wantUntouched(before)
}

func TestThirdSpecToVanishIsHeld(t *testing.T) {
	t.Parallel()
	f, _ := threeSets(t)
	for _, id := range []string{"a", "b"} {
		f.Delete("daemon_sets/" + id)
		f.waitIntents(id)
	}
	f.Delete("daemon_sets/c")
	wantText(t, f.waitProblem(ds("c"), "removals_held").Message, "third spec")
	f.waitOpen("removals_held")
	f.outlastRemovalDelay()
	f.waitIntents("c", "web")
}

func TestSpecThatNoFarmSawGoIsHeld(t *testing.T) {
	t.Parallel()
	f, first := logsOn(t, []string{"a"})
	before := f.Snapshot("intent/")
	first.stop()
	f.Delete("daemon_sets/logs")
	f.startFarm()
	wantText(t, f.waitProblem(ds("logs"), "removals_held").Message, "no farm saw")
	f.waitOpen("removals_held")
	f.outlastRemovalDelay()
	f.wantUntouched(before)

	f.CLI("kv", "put", "dsfarm/approvals/daemon_sets/logs", "1")
	f.waitIntents("logship")
	f.waitOpen()
}

func TestListThatComesBackEmptyRemovesNothing(t *testing.T) {
	t.Parallel()
	for _, tree := range []string{"labels/node/", "daemon_sets/"} {
		t.Run(tree, func(t *testing.T) {
			t.Parallel()
			f, running := logsOn(t, []string{"a", "b"})
			before := f.Snapshot("intent/")
			f.proxy.Set(testrig.EmptyList().When(func(r testrig.Request) bool { return r.Under(tree) }))
			f.Put(tree+"z", spec("z", "none"))
			f.Delete(tree + "z")
			running.waitPage("/readyz", http.StatusServiceUnavailable, "left out "+tree)
			testrig.Eventually(t, "more empty lists", func() bool { return f.proxy.Stats().Faulted >= 4 })

			f.proxy.Set(testrig.Pass())
			f.label("role=web", "c")
			f.waitIntents("logship", "a", "b", "c")
			f.wantUntouched(before)
			if got := f.incidents("removals_held"); len(got) > 0 {
				t.Errorf("the farm believed the list: %+v", got)
			}
		})
	}
}

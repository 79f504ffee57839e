package admin

import (
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/consul/api"

	"github.com/dsfarm/dsfarm/internal/admin/forecast"
	"github.com/dsfarm/dsfarm/internal/consul"
	"github.com/dsfarm/dsfarm/internal/fleet"
	"github.com/dsfarm/dsfarm/internal/plan"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/internal/store/setstate"
	"github.com/dsfarm/dsfarm/internal/testrig"
	"github.com/dsfarm/dsfarm/pkg/labels"
	"github.com/dsfarm/dsfarm/pkg/types"
)

var logs = types.SetRef{Kind: types.DaemonSet, ID: "logs"}

const logsSpec = "node_selector: role=web\nmanifest: {id: logship}\n"

// rig is an operator who reaches a real Consul through a proxy.
type rig struct {
	*testrig.Consul
	t     *testing.T
	proxy *testrig.Proxy
	o     Operator
}

func newRig(t *testing.T) *rig {
	t.Helper()
	t.Parallel()
	r := &rig{Consul: testrig.StartConsul(t), t: t}
	r.proxy = testrig.StartProxy(t, r.Consul)
	client, err := consul.New(consul.Config{Address: r.proxy.Addr})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(client.Close)
	r.o = Operator{Client: client}
	return r
}

// race writes a key just before the first transaction that mentions it.
func (r *rig) race(key, value string) {
	var once sync.Once
	r.proxy.Set(testrig.Delay(0).When(func(request testrig.Request) bool {
		if request.IsTxn() && strings.Contains(string(request.Body), `"`+key+`"`) {
			once.Do(func() {
				if _, err := r.Client.KV().Put(&api.KVPair{Key: key, Value: []byte(value)}, nil); err != nil {
					r.t.Error(err)
				}
			})
		}
		return false
	}))
}

func (r *rig) want(key, value string) {
	r.t.Helper()
	if got, _ := r.Get(key); got != value {
		r.t.Errorf("%s is %q, want %q", key, got, value)
	}
}

func (r *rig) must(o *Outcome, err error) *Outcome {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
	return o
}

func (r *rig) webNodes(count int) Nodes {
	for i := range count {
		r.Put(fmt.Sprintf("labels/node/web%03d", i), `{"role":"web"}`)
	}
	selector, _ := labels.ParseSelector("role=web")
	return Nodes{Selector: selector}
}

func TestAnEditThatLosesARaceKeepsBothChanges(t *testing.T) {
	r := newRig(t)
	r.Put(keys.Spec(logs), logsSpec)
	r.race(keys.Spec(logs), logsSpec+"min_health: 2\n")
	r.must(r.o.Disable(t.Context(), []types.SetRef{logs}))
	r.want(keys.Spec(logs), logsSpec+"min_health: 2\ndisabled: true\n")
}

func TestABulkChangeFillsItsTransactions(t *testing.T) {
	r := newRig(t)
	nodes := r.webNodes(2*kv.MaxOps + 1)
	var transactions atomic.Int32
	r.proxy.Set(testrig.Delay(0).When(func(request testrig.Request) bool {
		return request.IsTxn() && strings.Contains(string(request.Body), `"labels/node/`) && transactions.Add(1) < 0
	}))
	r.must(r.o.Label(t.Context(), nodes, Marks{Put: labels.Set{"az": "a"}}, false))
	if n := transactions.Load(); n != 3 {
		t.Errorf("it took %d transactions", n)
	}
}

func TestABulkChangeThatLosesARaceFinishesAndReportsEveryNode(t *testing.T) {
	r := newRig(t)
	nodes := r.webNodes(150)
	r.race("labels/node/web100", `{"role":"web","az":"a"}`)
	o := r.must(r.o.Label(t.Context(), nodes, Marks{Put: labels.Set{"role": "db"}}, false))
	r.want("labels/node/web100", `{"az":"a","role":"db"}`)
	r.want("labels/node/web149", `{"role":"db"}`)
	updated := 0
	for _, change := range o.Changes {
		if change.Result == Updated {
			updated++
		}
	}
	if updated != 150 || len(o.Changes) != 150 {
		t.Errorf("%d of %d changes are updates", updated, len(o.Changes))
	}
}

func TestALostReplyIsNotTakenForAFailure(t *testing.T) {
	r := newRig(t)
	r.Put(keys.Spec(logs), logsSpec)
	r.proxy.Set(testrig.DropTxnReply())
	if _, err := r.o.Disable(t.Context(), []types.SetRef{logs}); err == nil || !strings.Contains(err.Error(), "may or may not") {
		t.Errorf("the error is %v", err)
	}
}

func (r *rig) ownedPod(node string) {
	r.Put("labels/node/"+node, "role=web")
	r.Put("intent/"+node+"/logship", "id: logship\n")
	r.Put("labels/pod/"+node+"/logship", `{"daemon_set_id":"logs"}`)
}

func TestDeleteApprovesInTheSameTransaction(t *testing.T) {
	r := newRig(t)
	r.Put(keys.Spec(logs), "no longer: valid")
	r.ownedPod("web1")
	r.ownedPod("web2")
	r.proxy.Set(testrig.DropTxnReply())
	_, _ = r.o.Delete(t.Context(), []types.SetRef{logs}) // it stops after its first transaction
	r.want(keys.Spec(logs), "")
	r.want(keys.Approval(logs), "2")
}

func TestAFarmWithAStaleViewCannotRemoveAKeptPod(t *testing.T) {
	r := newRig(t)
	r.Put(keys.Spec(logs), logsSpec)
	r.ownedPod("web1")
	scene, err := r.o.sceneOf(t.Context(), logs)
	if err != nil {
		t.Fatal(err)
	}
	r.must(r.o.DeleteKeepingPods(t.Context(), []types.SetRef{logs}))

	scene.Commit([]kv.Op{{Verb: kv.Delete, Key: keys.Spec(logs)}})
	steps := plan.NewPreview("", plan.Now, plan.Input{Fleet: scene.State, Stored: &setstate.Folder{Ref: logs}, Now: time.Now(), MaxWrites: 1}).Steps
	if len(steps) != 1 || steps[0].Action != plan.Unschedule {
		t.Fatalf("the steps are %+v", steps)
	}
	if _, err := r.o.Client.Txn(t.Context(), steps[0].Ops...); !consul.IsConflict(err) {
		t.Errorf("the removal gave %v", err)
	}
	r.want("intent/web1/logship", "id: logship\n")
}

func TestAKeptPodWhoseIntentWasDeletedGetsItBack(t *testing.T) {
	r := newRig(t)
	r.Put(keys.Spec(logs), logsSpec)
	r.ownedPod("web1")
	r.Delete("intent/web1/logship")
	r.Put("reality/web1/logship", "id: logship # running\n")
	r.must(r.o.DeleteKeepingPods(t.Context(), []types.SetRef{logs}))
	r.want("intent/web1/logship", "id: logship # running\n")
	r.want("labels/pod/web1/logship", "")
}

func TestAForecastSeesPastGraceAndPaceButNotPastAPerson(t *testing.T) {
	r := newRig(t)
	r.o.DryRun = true
	r.Put(keys.Spec(logs), logsSpec)
	for i := range 120 {
		node := fmt.Sprintf("web%03d", i)
		r.ownedPod(node)
		r.Put("reality/"+node+"/logship", "id: logship\n")
		r.Put("health/logship/"+node, `{"Status":"passing"}`)
	}
	r.Put("labels/node/web000", "role=db")
	for more, want := range map[string][4]int{
		"rollout: {max_unavailable: 1}\nmin_health: 118": {1, 119, 1, 1},
		"min_health: 119":                       {0, 0, 1, 1},
		"rollout: {canary: 2, promote: manual}": {2, 2, 1, 1},
		"removal_grace: 1h":                     {12, 119, 0, 1},
	} {
		set := fleet.ParseSet(logs, kv.Entry{Value: []byte("node_selector: role=web\nmanifest: {id: logship, run_as: x}\n" + more)})
		count := func(s forecast.Set) [4]int {
			return [4]int{len(s.Now.Update), len(s.Eventually.Update), len(s.Now.Lose), len(s.Eventually.Lose)}
		}
		if got := count(r.must(r.o.Apply(t.Context(), []*fleet.Set{set}, Source{})).Sets[0]); got != want {
			t.Errorf("%s: updates and losses, now and eventually, are %v, want %v", more, got, want)
		}
	}
	r.want(keys.Spec(logs), logsSpec)
}

func TestUndoPicksTheLatestOtherGoodRevision(t *testing.T) {
	a, b, c := setstate.Past{Revision: "a1", Good: true}, setstate.Past{Revision: "b1"}, setstate.Past{Revision: "b2"}
	for _, test := range []struct {
		history       []setstate.Past
		current, want types.Revision
		to            string
	}{
		{history: []setstate.Past{a, b, c}, current: "b2", want: "a1"},
		{history: []setstate.Past{b, c}, current: "b2", want: "b1"},
		{history: []setstate.Past{a}, current: "unseen", want: "a1"},
		{history: []setstate.Past{b, a}, current: "a1"},
		{history: []setstate.Past{a, b, c}, current: "a1", to: "b"},
		{history: []setstate.Past{a, b, c}, current: "b2", to: "a", want: "a1"},
	} {
		if got, err := pickRevision(logs, test.history, test.current, test.to); got != test.want || (err == nil) != (got != "") {
			t.Errorf("%+v: got %q, %v", test, got, err)
		}
	}
}

func TestDeletingTheNodeOfAnOlderAgentWarns(t *testing.T) {
	r := newRig(t)
	for node, record := range map[types.NodeName]string{"old": `{}`, "new": `{"features":["exec"]}`} {
		r.Put(keys.Nodes.Node(node), record)
		r.ownedPod(string(node))
	}
	warnings := r.must(r.o.DeleteNodes(t.Context(), []types.NodeName{"old", "new"})).Warnings
	if len(warnings) != 1 || !strings.HasSuffix(warnings[0], "for old") {
		t.Errorf("the warnings are %q", warnings)
	}
}

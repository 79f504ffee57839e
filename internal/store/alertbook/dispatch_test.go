package alertbook_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dsfarm/dsfarm/internal/store/alertbook"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/internal/store/status"
	"github.com/dsfarm/dsfarm/pkg/labels"
	"github.com/dsfarm/dsfarm/pkg/types"
)

var (
	pagerDuty = alertbook.Destination{ID: "pd", Name: "pagerduty", Groups: true}
	edgeDuty  = alertbook.Destination{ID: "edge", Name: "pagerduty[team=edge]", Groups: true}
	hook      = alertbook.Destination{ID: "hook", Name: "webhook"}
	noon      = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)
)

func set(id string) types.SetRef { return types.SetRef{Kind: types.DaemonSet, ID: types.SetID(id)} }

// leader applies a dispatcher's orders to a book. A set whose id begins with edge has the label team=edge.
type leader struct {
	alertbook.Desk
	book       *alertbook.Book
	dispatcher alertbook.Dispatcher
	index      kv.Index
}

func newLeader(t *testing.T) *leader {
	t.Helper()
	edge, err := labels.ParseSelector("team=edge")
	if err != nil {
		t.Fatal(err)
	}
	return &leader{book: alertbook.NewBook(), Desk: alertbook.Desk{
		Now: noon, Known: []alertbook.Destination{pagerDuty, edgeDuty, hook},
		Routing: alertbook.Routing{Default: []alertbook.Destination{pagerDuty, hook}, Routes: []alertbook.Route{{When: edge, To: []alertbook.Destination{edgeDuty, hook}}}},
	}}
}

func (l *leader) apply(op kv.Op) {
	l.index++
	if len(op.Value) == 0 {
		l.book.Apply(kv.Entry{Key: op.Key})
	} else {
		l.book.Apply(kv.Entry{Key: op.Key, Value: op.Value, CreateIndex: 1, ModifyIndex: l.index})
	}
}

func (l *leader) wish(owner types.SetRef, conditions ...alertbook.Condition) {
	for _, edit := range l.book.Reconcile(alertbook.Wish{Owner: owner, Conditions: conditions, Cluster: "c1", Now: l.Now}) {
		l.apply(edit.Op())
	}
}

// open returns the alert as it is stored once the leader has seen it.
func (l *leader) open(sets ...types.SetRef) alertbook.Stored {
	c := alertbook.Condition{Name: alertbook.RemovalsHeld, Sets: sets}
	l.wish(sets[0], c)
	l.after(0)
	stored, _ := l.book.Get(c.Key())
	return stored
}

func (l *leader) after(d time.Duration) {
	l.Now = l.Now.Add(d)
	for busy := true; busy; {
		l.Records = l.book.All()
		for i, r := range l.Records {
			for _, ref := range r.Sets[len(r.Audiences):] {
				spec := &types.Spec{}
				if strings.HasPrefix(string(ref.ID), "edge") {
					spec.Alerts.Labels = labels.Set{"team": "edge"}
				}
				l.Records[i].Audiences = append(l.Records[i].Audiences, alertbook.NewAudience(r.Alert, "dc1", ref, spec))
			}
		}
		writes := l.dispatcher.Decide(l.Desk).Writes
		for _, op := range writes {
			l.apply(op)
		}
		busy = len(writes) > 0
	}
}

func (l *leader) group() alertbook.Stored {
	stored, _ := l.book.Get(string(keys.Alerts) + "removals_held/group/pd")
	return stored
}

func ways(r alertbook.Stored) string {
	var all []string
	for _, d := range r.Deliveries {
		all = append(all, fmt.Sprint(d.Sender, d.For, map[bool]string{true: "grouped"}[d.Grouped]))
	}
	return strings.Join(all, " ")
}

func TestAlertAboutTwoSetsReachesEachOwnerOnce(t *testing.T) {
	for second, want := range map[string]string{"b": "pagerduty[0] webhook[0]", "edge": "pagerduty[0] webhook[0 1] pagerduty[team=edge][1]"} {
		if got := ways(newLeader(t).open(set("a"), set(second))); got != want {
			t.Errorf("a and %s: got %s, want %s", second, got, want)
		}
	}
}

func TestBurstIsGroupedForEachDestinationAcrossLeaders(t *testing.T) {
	l := newLeader(t)
	for i := range 8 {
		l.dispatcher = alertbook.Dispatcher{}
		if got := ways(l.open(set(fmt.Sprint("s", i)))); (got == "pagerduty[0]grouped webhook[0]") != (i >= 5) {
			t.Errorf("alert %d goes to %s", i, got)
		}
	}
	if got := ways(l.open(set("edge"))); strings.Contains(got, "grouped") || l.group().Key != "" {
		t.Errorf("another team's first alert goes to %s, and the group has not waited: %+v", got, l.group())
	}
	l.after(3 * time.Second)
	sent := l.group()
	if sent.Key != "dsfarm/c1/removals_held/group/pd" || sent.Summary != "3 more removals_held alerts: ds/s5, ds/s6, ds/s7" {
		t.Fatalf("got %+v", sent.Alert)
	}
	sent.Receipts = map[string]alertbook.Receipt{"pagerduty": alertbook.Triggered}
	l.apply(sent.Op())
	l.wish(types.SetRef{})
	l.wish(set("s5"))
	l.after(time.Second)
	if _, _, due := l.group().Due("pagerduty"); due {
		t.Error("a member that ends made the group due")
	}
	l.open(set("late"))
	l.after(3 * time.Second)
	if alert, _, due := l.group().Due("pagerduty"); !due || !strings.Contains(alert.Description, "ds/late") {
		t.Errorf("a newcomer is not told of: %+v", alert)
	}
	l.after(time.Minute)
	if got := ways(l.open(set("alone"))); strings.Contains(got, "grouped") {
		t.Errorf("an alert after the burst goes to %s", got)
	}
	for _, id := range []string{"s6", "s7", "late"} {
		if l.group().Resolved {
			t.Errorf("the group resolved before %s", id)
		}
		l.wish(set(id))
		l.after(0)
	}
	if !l.group().Resolved {
		t.Error("the group outlasts its members")
	}
}

func TestAlertFromTheLastReleaseKeepsItsLackOfLabels(t *testing.T) {
	l := newLeader(t)
	l.apply(kv.Op{Key: string(keys.Alerts) + "removals_held/daemon_sets/a", Value: []byte(
		`{"key": "k", "name": "removals_held", "sets": [` + string(status.Encode(set("a"))) + `], "receipts": {"webhook": "triggered"}}`)})
	l.after(0)
	stored := l.book.All()[0]
	if got := ways(stored); got != "webhook[] pagerduty[0]" || stored.Copies(stored.Alert, stored.Deliveries[0])[0].Labels != nil {
		t.Errorf("it goes to %s", got)
	}
}

func TestAlertThatOpensAgainKeepsTheWaysThatAwaitAResolve(t *testing.T) {
	l := newLeader(t)
	stored := l.open(set("a"))
	stored.Resolved, stored.Receipts = true, map[string]alertbook.Receipt{"pagerduty": alertbook.Resolved, "webhook": alertbook.Triggered}
	l.apply(stored.Op())
	l.Silences = alertbook.Silences{{Until: noon.Add(time.Hour)}}
	if got := ways(l.open(set("a"))); got != "webhook[0]" {
		t.Errorf("it goes to %s", got)
	}
}

func TestSilencedAlertIsSentOnlyIfItOutlivesTheSilence(t *testing.T) {
	l := newLeader(t)
	l.Silences = alertbook.Silences{{Until: noon.Add(time.Hour)}}
	if got := ways(l.open(set("brief"))) + ways(l.open(set("lasting"))); got != "" {
		t.Errorf("they go to %s", got)
	}
	l.wish(set("brief"))
	l.after(0)
	l.Silences = nil
	l.after(0)
	if all := l.book.All(); len(all) != 1 || ways(all[0]) != "pagerduty[0] webhook[0]" {
		t.Errorf("got %+v", all)
	}
}

func TestSilencesAsPeopleTypeThem(t *testing.T) {
	record := alertbook.Record{Sets: []types.SetRef{set("logs")}, Nodes: []types.NodeName{"a", "b"}}
	const later = "2030-01-01T14:00:00Z"
	for _, c := range []struct {
		keys, value, rewritten string
		covers, faulty         bool
	}{
		{keys: "all", value: later, covers: true},
		{keys: "daemon_sets/logs", value: "\uFEFF" + later + " why\r\n", covers: true},
		{keys: "replication_controllers/logs daemon_sets/other", value: later},
		{keys: "node/a", value: later},
		{keys: "node/a node/b", value: later, covers: true},
		{keys: "all", value: "2h new\ndisk\x1b", rewritten: later + ` new disk\x1b`},
		{keys: "all", value: "2062-01-01T00:00:00Z", rewritten: "2030-01-31T12:00:00Z"},
		{keys: "all", value: "2030-01-01T12:00:00Z", rewritten: "deleted"},
		{keys: "all", value: "soon", faulty: true},
		{keys: "ds/logs", value: later, faulty: true},
	} {
		var entries []kv.Entry
		for key := range strings.FieldsSeq(c.keys) {
			entries = append(entries, kv.Entry{Key: string(keys.Silences) + key, Value: []byte(c.value), CreateIndex: 1, ModifyIndex: 1})
		}
		silences, upkeep := alertbook.ReadSilences(entries, noon)
		rewritten := ""
		for _, op := range upkeep {
			if rewritten = string(op.Value); rewritten == "" {
				rewritten = "deleted"
			}
		}
		_, covers := silences.Covering(record)
		faulty := slices.ContainsFunc(silences, func(s alertbook.Silence) bool { return s.Error != "" })
		if covers != c.covers || faulty != c.faulty || rewritten != c.rewritten {
			t.Errorf("%s = %q: covers %v, faulty %v, rewritten as %q", c.keys, c.value, covers, faulty, rewritten)
		}
	}
}

package alertbook

import (
	"slices"
	"testing"
	"time"

	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/pkg/types"
)

var (
	logs  = types.SetRef{Kind: types.DaemonSet, ID: "logs"}
	audit = types.SetRef{Kind: types.DaemonSet, ID: "audit"}
	pair  = Condition{Name: Contention, Sets: []types.SetRef{audit, logs}, Summary: "on one node"}
)

// desk is a book whose edits are stored at once, a second apart.
type desk struct {
	*Book
	index kv.Index
}

func (d *desk) store(stored Stored) {
	d.index++
	d.Apply(kv.Entry{Key: stored.Entry.Key, Value: stored.Op().Value, ModifyIndex: d.index})
}

func (d *desk) wish(wish Wish) []Edit {
	wish.Cluster, wish.Now = "c1", time.Unix(int64(d.index), 0)
	edits := d.Reconcile(wish)
	for _, edit := range edits {
		d.store(edit.Stored)
	}
	return edits
}

func only(t *testing.T, edits []Edit) Edit {
	t.Helper()
	if len(edits) != 1 {
		t.Fatalf("want one edit, got %+v", edits)
	}
	return edits[0]
}

func TestLifeOfAnAlert(t *testing.T) {
	d := &desk{Book: NewBook()}
	opened := only(t, d.wish(Wish{Owner: logs, Source: "one", Conditions: []Condition{pair}}))
	if !opened.Turned || opened.Key != "dsfarm/c1/contention/daemon_sets/audit/daemon_sets/logs" || !slices.Equal(d.Owners(), []types.SetRef{logs}) {
		t.Errorf("opened %+v for %v", opened, d.Owners())
	}
	stored, _ := d.Get(pair.Key())
	stored.Receipts = map[string]Receipt{"pager": Triggered}
	d.store(stored)

	if edits := d.wish(Wish{Owner: logs, Source: "another farm", Conditions: []Condition{pair}}); len(edits) > 0 {
		t.Errorf("a failover edits %+v", edits)
	}
	wider := pair
	wider.Summary = "on two nodes"
	reworded := only(t, d.wish(Wish{Owner: logs, Conditions: []Condition{wider}}))
	if _, _, due := reworded.Due("pager"); due || reworded.Turned || reworded.Summary != wider.Summary || !reworded.StartsAt.Equal(opened.StartsAt) {
		t.Errorf("new text gives %+v", reworded)
	}

	if resolved := only(t, d.wish(Wish{Owner: logs})); !resolved.Turned || !resolved.Resolved || d.Firing(logs) || len(d.Owners()) > 0 {
		t.Errorf("the end of the cause gives %+v", resolved)
	}
	if edits := d.wish(Wish{Owner: logs}); len(edits) > 0 {
		t.Errorf("resolved twice: %+v", edits)
	}
	again := only(t, d.wish(Wish{Owner: logs, Conditions: []Condition{pair}}))
	if _, receipt, due := again.Due("pager"); !due || receipt != Triggered || !again.Turned || again.Key != opened.Key {
		t.Errorf("a cause that returns gives %+v", again)
	}
}

func TestOnlyAnOwnerThatIsSureResolves(t *testing.T) {
	d := &desk{Book: NewBook()}
	d.wish(Wish{Owner: logs, Conditions: []Condition{pair}})
	reworded := pair
	reworded.Summary = "in other words"
	for name, wish := range map[string]Wish{
		"the other set is content":  {Owner: audit},
		"the other set sees it too": {Owner: audit, Conditions: []Condition{reworded}},
		"the leader is content":     {},
		"a spec cannot be read":     {Owner: logs, Unsure: []types.SetRef{audit}},
	} {
		if edits := d.wish(wish); len(edits) > 0 {
			t.Errorf("%s: %+v", name, edits)
		}
	}
}

func TestJunkAtAnAlertsKeyIsOverwritten(t *testing.T) {
	d := &desk{Book: NewBook()}
	d.Apply(kv.Entry{Key: pair.Key(), Value: []byte("ack"), ModifyIndex: 9})
	if op := only(t, d.wish(Wish{Owner: logs, Conditions: []Condition{pair}})).Op(); op.Verb != kv.CAS || op.Index != 9 {
		t.Errorf("got %+v", op)
	}
}

func TestCriticalAlertsComeFirst(t *testing.T) {
	d := &desk{Book: NewBook()}
	d.wish(Wish{Owner: logs, Conditions: []Condition{{Name: InvalidSpec}, {Name: RemovalsHeld}, {Name: Overlap}, pair}})
	var got []string
	for _, stored := range d.All() {
		got = append(got, stored.Name)
	}
	if want := []string{"contention", "removals_held", "invalid_spec", "overlap"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestDue(t *testing.T) {
	for _, c := range []struct {
		resolved  bool
		had, want Receipt // want is empty if nothing is due
	}{
		{false, "", Triggered}, {false, Triggered, ""}, {false, Resolved, Triggered},
		{true, "", Triggered}, {true, Triggered, Resolved}, {true, Resolved, ""},
	} {
		record := Record{Receipts: map[string]Receipt{"pager": c.had}}
		record.Resolved = c.resolved
		alert, receipt, due := record.Due("pager")
		if due != (c.want != "") || due && (receipt != c.want || alert.Resolved != (c.want == Resolved)) {
			t.Errorf("%+v gives %v, %q, %v", c, alert.Resolved, receipt, due)
		}
	}
}

package upkeep_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dsfarm/dsfarm/internal/fleet"
	"github.com/dsfarm/dsfarm/internal/plan/upkeep"
	"github.com/dsfarm/dsfarm/internal/store/alertbook"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/pkg/types"
)

var now = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

type nodes struct {
	count   int
	downFor time.Duration
	record  string
	taint   string
}

func fleetOf(groups ...nodes) *fleet.State {
	state := fleet.New()
	put := func(key, value string, session kv.Session) {
		state.Apply([]kv.Entry{{Key: key, Value: []byte(value), ModifyIndex: 1, Session: session}}, now)
	}
	for g, group := range groups {
		for i := range group.count {
			name := types.NodeName(fmt.Sprintf("n%d-%d", g, i))
			put(keys.NodeLabels.Node(name), "{}", "")
			put(keys.Nodes.Node(name), "{"+group.record+"}", "")
			if group.downFor == 0 {
				put(keys.Alives.Node(name), "", "s")
			} else {
				put(keys.Downs.Node(name), now.Add(-group.downFor).Format(time.RFC3339), "")
			}
			if group.taint != "" {
				put(keys.Taint(name, group.taint), "", "")
			}
		}
	}
	return state
}

var tenth = types.Amount{Value: 10, Percent: true}

func TestNodesDownCountsThoseThatWereUpLately(t *testing.T) {
	for name, c := range map[string]struct {
		others []nodes
		want   string
	}{
		"a tenth":                {[]nodes{{count: 1, downFor: 5 * time.Minute}}, ""},
		"more":                   {[]nodes{{count: 2, downFor: 5 * time.Minute}}, "2 of the 11 nodes"},
		"not for long":           {[]nodes{{count: 2, downFor: time.Minute}}, ""},
		"long dead":              {[]nodes{{count: 121, downFor: 2 * time.Hour}}, ""},
		"beside the dead":        {[]nodes{{count: 121, downFor: 2 * time.Hour}, {count: 2, downFor: 5 * time.Minute}}, "2 of the 11 nodes"},
		"cordoned":               {[]nodes{{count: 5, downFor: 5 * time.Minute, taint: keys.Cordoned}}, ""},
		"suspended":              {[]nodes{{count: 5, downFor: 5 * time.Minute, record: `"suspensions": [{"until": "2030-01-01T01:00:00Z"}]`}}, ""},
		"suspended until lately": {[]nodes{{count: 2, downFor: 5 * time.Minute, record: `"suspensions": [{"until": "2030-01-01T00:00:00Z"}]`}}, "2 of the 11 nodes"},
		"said goodbye":           {[]nodes{{count: 5, downFor: 5 * time.Minute, record: `"goodbye": true`}}, ""},
	} {
		found, _ := upkeep.NodesDown(fleetOf(append(c.others, nodes{count: 9})...), "", tenth, 2*time.Minute, now)
		if got := fmt.Sprint(found); len(found) > 0 != (c.want != "") || !strings.Contains(got, c.want) {
			t.Errorf("%s: got %s, want %q", name, got, c.want)
		}
	}
}

func TestNodesDownStaysOpenWhileTheyAre(t *testing.T) {
	state := fleetOf(nodes{count: 3, downFor: time.Minute})
	found, next := upkeep.NodesDown(state, "", tenth, 2*time.Minute, now)
	if len(found) > 0 || !next.Equal(now.Add(time.Minute)) {
		t.Fatalf("got %v, and another look at %s", found, next)
	}
	found, _ = upkeep.NodesDown(state, "", tenth, 2*time.Minute, next)
	for _, edit := range state.Alerts.Reconcile(alertbook.Wish{Conditions: found, Cluster: "c", Now: next}) {
		state.Apply([]kv.Entry{{Key: edit.Entry.Key, Value: edit.Op().Value, ModifyIndex: 2}}, next)
	}
	if found, _ := upkeep.NodesDown(state, "", tenth, 2*time.Minute, now.Add(24*time.Hour)); len(found) != 1 {
		t.Errorf("a day later, with the nodes still down, the causes are %v", found)
	}
}

func TestTheListOfForgottenNodesKeepsTheLatest(t *testing.T) {
	var names []types.NodeName
	for i := range 20000 {
		names = append(names, types.NodeName(fmt.Sprintf("worker-%05d.example", i)))
	}
	op := upkeep.NoteForgotten(kv.Entry{Key: keys.Forgotten}, names, nil)
	kept := fleet.DecodeForgotten(kv.Entry{Value: op.Value})
	if len(op.Value) > 101<<10 || len(kept) < 4000 || !slices.Equal(kept, names[len(names)-len(kept):]) {
		t.Errorf("the list takes %d bytes for %d names, from %s", len(op.Value), len(kept), kept[0])
	}
	if op := upkeep.NoteForgotten(kv.Entry{Key: keys.Forgotten, Value: op.Value, ModifyIndex: 1}, nil, names); op.Verb != kv.DeleteCAS {
		t.Errorf("an empty list is stored with %s", op.Verb)
	}
}

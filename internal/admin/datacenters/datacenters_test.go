package datacenters

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/dsfarm/dsfarm/internal/admin"
	"github.com/dsfarm/dsfarm/internal/admin/wait"
	"github.com/dsfarm/dsfarm/internal/api"
	"github.com/dsfarm/dsfarm/internal/plan"
	"github.com/dsfarm/dsfarm/internal/store/nodeinfo"
	"github.com/dsfarm/dsfarm/internal/store/status"
	"github.com/dsfarm/dsfarm/pkg/types"
)

func TestParse(t *testing.T) {
	for text, want := range map[string]string{
		"b, A,c-1": "[b a c-1] <nil>", "all": "[] <nil>", "": "empty", "a,": "empty", "a b": "commas", "a;rm": "no datacenter's name",
		"a,A": "twice", "a,all": "stands alone", strings.Repeat("a,", 32) + "a": "limit is 32",
	} {
		if got := fmt.Sprint(Parse(text)); !strings.Contains(got, want) {
			t.Errorf("%q gives %s, which lacks %q", text, got, want)
		}
	}
}

func TestOrderDoesNotDependOnRoundTripTimes(t *testing.T) {
	if got, err := Order([]string{"m", "z", "a"}); err != nil || !slices.Equal(got, []string{"m", "a", "z"}) {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestOnlyALongEnoughBakeOfTheSameSpecCounts(t *testing.T) {
	for record, want := range map[string]bool{
		"7 30m0s": true, "7 1h\r\n": true, "7 29m": false, "70 1h": false, "7": false, "": false, "yes": false,
	} {
		if got := covers([]byte(record), 7, 30*time.Minute); got != want {
			t.Errorf("%q gives %t", record, got)
		}
	}
}

func TestTimeInWhichNothingWasSeenIsNoBake(t *testing.T) {
	start := time.Unix(1000, 0)
	clock := stopwatch{last: start}
	for i, seen := range []bool{true, true, false, false, true, true} {
		clock = clock.tick(start.Add(time.Duration(i+1)*time.Second), seen)
	}
	if clock.watched != 3*time.Second {
		t.Errorf("it watched for %s", clock.watched)
	}
}

func TestSetback(t *testing.T) {
	standing := func(state status.State, desired, available int) wait.Standing {
		return wait.Standing{Summary: string(state), Status: &status.Status{State: state, Desired: desired, Available: available, MaxUnavailable: 2}}
	}
	for name, c := range map[string]struct {
		now   wait.Standing
		fails bool
	}{
		"a failover":              {wait.Standing{}, false},
		"a node joins":            {standing(status.Progressing, 11, 9), false},
		"nodes are retired":       {standing(status.Converged, 4, 4), false},
		"hosts die, in budget":    {standing(status.Converged, 10, 7), false},
		"hosts die, past budget":  {standing(status.Converged, 10, 6), true},
		"a check fails":           {standing(status.Degraded, 10, 8), true},
		"the revision is retaken": {standing(status.RolledBack, 10, 9), true},
	} {
		if why := setback(standing(status.Converged, 10, 9), c.now); (why != "") != c.fails {
			t.Errorf("%s: %q", name, why)
		}
	}
}

func TestOnlyPodsThatRanWellCanFailABakeByRestarting(t *testing.T) {
	pod := func(node types.NodeName, health nodeinfo.HealthStatus, restarts int) api.Pod {
		return api.Pod{Node: node, Health: health, Restarts: restarts}
	}
	const ok = nodeinfo.Passing
	got := restarted(wait.Standing{LeftOut: []plan.Verdict{{Node: "cordoned"}}},
		[]api.Pod{pod("steady", ok, 3), pod("crashed", ok, 0), pod("cordoned", ok, 0), pod("down", "", 0)},
		[]api.Pod{pod("steady", ok, 3), pod("crashed", ok, 1), pod("cordoned", ok, 1), pod("down", ok, 1), pod("new", ok, 1)})
	if got != "its pod restarted on crashed" {
		t.Error(got)
	}
}

func TestUndoingLeavesOutTheSetsThatTheReleaseDidNotChange(t *testing.T) {
	set := func(id types.SetID) types.SetRef { return types.SetRef{Kind: types.DaemonSet, ID: id} }
	way := func(id types.SetID, result admin.Result, to types.Revision) admin.WayBack {
		return admin.WayBack{Set: set(id), Result: result, To: to}
	}
	got := Undoings([]Reached{
		{"a", []admin.WayBack{way("old", admin.Unchanged, "r0"), way("app", admin.Unchanged, "r1"), way("new", admin.Unchanged, ""), way("bad", admin.Unchanged, "r2")}, &admin.Outcome{}},
		{"b", []admin.WayBack{way("old", admin.Unchanged, "r0"), way("app", admin.Updated, "r1"), way("new", admin.Created, ""), way("bad", admin.Unchanged, "r3")}, &admin.Outcome{}},
	}, "ds/bad")
	want := []Undoing{
		{Set: set("app"), To: "r1", Datacenters: []string{"a", "b"}},
		{Set: set("new"), Datacenters: []string{"a"}},
		{Set: set("bad"), To: "r2", Datacenters: []string{"a"}},
		{Set: set("new"), Delete: true, Datacenters: []string{"b"}},
		{Set: set("bad"), To: "r3", Datacenters: []string{"b"}},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

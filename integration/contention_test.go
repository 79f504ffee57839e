package integration

import (
	"fmt"
	"testing"

	"github.com/dsfarm/dsfarm/internal/store/status"
	"github.com/dsfarm/dsfarm/internal/testrig"
)

func TestContentionPagesOnceAndEndsInHandover(t *testing.T) {
	t.Parallel()
	f := newFleet(t).withPager()
	f.label("role=web", "web")
	f.label("gpu=yes", "gpu")
	f.apply(ds("older"), spec("logship", "role=web"))
	f.apply(ds("younger"), spec("logship", "gpu"))
	f.startFarm()
	f.waitIntents("logship", "gpu", "web")
	overlap := f.waitOpen("overlap")[0]
	if overlap.Severity != "warning" || overlap.RoutingKey != testrig.LowUrgencyRoutingKey {
		t.Errorf("an overlap is a low-urgency warning, got %+v", overlap)
	}
	wantText(t, fmt.Sprint(overlap.Details["example_labels"]), "gpu", "role=web")
	before := f.Snapshot("intent/")

	f.CLI("kv", "put", "labels/node/gpu", "gpu=yes,role=web")
	incident := f.waitOpen("contention")[0]
	if incident.Severity != "critical" || incident.RoutingKey != testrig.RoutingKey {
		t.Errorf("contention is a critical page, got %+v", incident)
	}
	wantText(t, fmt.Sprint(incident.Details), "ds/older:role=web", "ds/younger:gpu", "nodes:gpu")
	f.waitState(ds("older"), status.InContest)
	f.waitState(ds("younger"), status.InContest)
	f.waitOwner("gpu", "logship", ds("younger"))

	// A free node that both want goes to the older set, and both carry on elsewhere.
	f.label("gpu=yes,role=web", "both")
	f.label("gpu=yes", "gpu2")
	f.waitOwner("both", "logship", ds("older"))
	f.waitOwner("gpu2", "logship", ds("younger"))
	f.wantUntouched(before)

	f.apply(ds("younger"), spec("logship", "gpu,role!=web"))
	f.waitOwner("gpu", "logship", ds("older"))
	f.waitOpen()
	f.waitGone("dsfarm/alerts/")
	f.waitState(ds("older"), status.Unreported)
	f.wantUntouched(before)
	if got := f.incidents("contention"); len(got) != 1 {
		t.Errorf("want one contention incident, got %+v", got)
	}
}

func TestDeletedSetHandsItsPodsToTheOtherInPlace(t *testing.T) {
	t.Parallel()
	f := newFleet(t).withPager()
	f.label("{}", "a", "b")
	f.apply(ds("old"), spec("logship", ""))
	f.apply(ds("new"), spec("logship", ""))
	f.startFarm()
	f.waitOpen("contention")
	f.waitIntents("logship", "a", "b")
	before := f.Snapshot("intent/")

	f.CLI("kv", "delete", "daemon_sets/old")
	f.waitOwner("a", "logship", ds("new"))
	f.waitOwner("b", "logship", ds("new"))
	f.waitGone("dsfarm/status/daemon_sets/old")
	f.waitOpen()
	f.wantUntouched(before)
}

func TestSetsThatCannotMeetRaiseNothing(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	f.label("az=a", "a")
	f.label("az=b", "b")
	f.apply(ds("in"), spec("logship", "az=a"))
	f.apply(ds("out"), spec("logship", "az!=a"))
	f.apply(ds("off"), spec("logship", "", "disabled: true"))
	f.startFarm()
	for _, id := range []string{"in", "out"} {
		// A set stores its alerts before its status.
		st := f.waitStatus(ds(id), "1 pod", func(st status.Status) bool { return st.Scheduled == 1 })
		if alerts := f.Keys("dsfarm/alerts/"); len(st.Problems)+len(alerts) > 0 {
			t.Errorf("%s has the problems %v, and the alerts are %v", id, st.Problems, alerts)
		}
	}
}

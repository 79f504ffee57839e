package farm

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/dsfarm/dsfarm/internal/store/events"
	"github.com/dsfarm/dsfarm/pkg/types"
)

func TestLostSiteIsToldOfInTurnWithTheTimeOfItsLoss(t *testing.T) {
	t.Parallel()
	site := types.NodeSet{}
	for i := range silencesPerSecond + 1 {
		site.Add(types.NodeName(fmt.Sprintf("web%02d", i)))
	}
	all, lost := site.Sorted(), time.Unix(1000, 0)
	first, last := all[:silencesPerSecond], all[silencesPerSecond]

	var known silences
	if next := known.see(site, lost); !slices.Equal(next, first) {
		t.Fatalf("the first turn is %v", next)
	}
	known.told = types.NewNodeSet(first...)
	if next := known.see(site, lost.Add(time.Second)); !slices.Equal(next, []types.NodeName{last}) || !known.untold[last].Equal(lost) {
		t.Fatalf("the second turn is %v, with the times %v", next, known.untold)
	}

	known.see(types.NodeSet{}, lost.Add(time.Minute))
	again := lost.Add(time.Hour)
	if next := known.see(types.NewNodeSet("web00", last), again); len(next) != 2 || !known.untold[last].Equal(again) {
		t.Errorf("after a return and a second loss, the turn is %v, with the times %v", next, known.untold)
	}
}

func TestSilenceIsToldOnceForEachLoss(t *testing.T) {
	t.Parallel()
	joined := events.Event{Type: "ready", Message: "joined"}
	denied := events.Event{Type: events.NotReady, Message: "permission fault"}
	down := events.Event{Type: events.NotReady, Message: silenceMessage}
	for _, c := range []struct {
		history []events.Event
		want    bool
	}{
		{nil, false},
		{[]events.Event{joined}, true},
		{[]events.Event{joined, denied}, true},
		{[]events.Event{joined, down}, false},
		{[]events.Event{joined, down, joined}, true},
	} {
		if got := lacksSilence(events.Append(nil, c.history...)); got != c.want {
			t.Errorf("after %v: got %t", c.history, got)
		}
	}
}

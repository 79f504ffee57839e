package main

import (
	"testing"
	"time"

	"github.com/dsfarm/dsfarm/internal/store/kv"
)

func TestANodeThatCameBackStillCountsAsDown(t *testing.T) {
	before := map[string]kv.Index{"held": 1, "gone": 2, "back": 3}
	if got := lapsed(before, map[string]kv.Index{"held": 1, "back": 9}); got != 2 {
		t.Errorf("%d locks lapsed, want 2", got)
	}
}

func TestQuietNodesLieBetweenBusyOnes(t *testing.T) {
	for _, size := range []int{agentFleet / 50, agentFleet} {
		g := newAgentGroups(newWorld(1, size))
		if len(g.idle) == 0 || len(g.bare) == 0 || len(g.robbed) == 0 {
			t.Errorf("%d nodes have %d idle, %d bare and %d robbed", size, len(g.idle), len(g.bare), len(g.robbed))
		}
		for i, n := range g.all[1:] {
			if n.labels["without"] != "" && g.all[i].labels["without"] != "" {
				t.Errorf("%s and %s are neighbours, and both quiet", g.all[i].name, n.name)
			}
		}
	}
}

func TestOnlyGrowingWaitsBackOff(t *testing.T) {
	const ms = time.Millisecond
	if !(samples{200 * ms, 400 * ms, 1600 * ms}).backsOff() || (samples{5 * ms, 6 * ms, 7 * ms}).backsOff() || (samples{2000 * ms, 5 * ms}).backsOff() {
		t.Error("a series is misjudged")
	}
}

package farm

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/dsfarm/dsfarm/internal/fleet"
	"github.com/dsfarm/dsfarm/internal/plan"
	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/pkg/types"
)

func parsedSet(t *testing.T, id, manifest, selection string) *fleet.Set {
	t.Helper()
	set := fleet.ParseSet(types.SetRef{Kind: types.DaemonSet, ID: types.SetID(id)}, kv.Entry{Value: []byte(selection + "\nmanifest: " + manifest), ModifyIndex: 1})
	if set.Err != nil {
		t.Fatal(set.Err)
	}
	return set
}

func TestLongSelectorsHoldUpNobodyAndAreComparedOnce(t *testing.T) {
	const sets, pairs = 20, 20 * 19 / 2
	long := func(n int, manifest string) *fleet.Set {
		var terms []string
		for rack := range 700 {
			terms = append(terms, fmt.Sprintf("'rack=r%d,row=w%d'", rack, n))
		}
		return parsedSet(t, fmt.Sprint("long", n), manifest, "node_affinity: ["+strings.Join(terms, ",")+"]")
	}
	var crowd []*fleet.Set
	for n := range sets {
		crowd = append(crowd, long(n, "{id: crowded}"))
	}
	left, right := parsedSet(t, "left", "{id: other}", "node_selector: a"), parsedSet(t, "right", "{id: other}", "node_selector: b")

	results := make(chan pair)
	o := newOverlaps(
		func(a, _ *fleet.Set) plan.Overlap { return plan.Overlap{Possible: a == left} },
		func(sets pair, _ plan.Overlap) { results <- sets },
	)
	ask := func() (known int) {
		for _, a := range crowd {
			for _, b := range crowd {
				if a == b {
					continue
				}
				if _, done := o.find(a, b); done {
					known++
				}
			}
		}
		return known
	}
	if known := ask(); known > 0 {
		t.Fatalf("%d pairs were compared by the plan that asked", known)
	}
	o.find(left, right)

	ctx, cancel := context.WithCancel(t.Context())
	var group sync.WaitGroup
	group.Go(func() { o.run(ctx) })
	seen := map[pair]bool{}
	for turn := range pairs + 1 {
		result := <-results
		if seen[result] || result[0] == left.Ref && turn > 1 {
			t.Errorf("%v was compared in turn %d; before: %t", result, turn, seen[result])
		}
		seen[result] = true
	}
	cancel()
	group.Wait()

	crowd[0] = long(0, "{id: crowded, config: {v: 2}}")
	if known := ask(); known != 2*pairs || len(o.queues) > 0 {
		t.Errorf("after an edit of a manifest, %d of %d answers are known", known, 2*pairs)
	}
	if found, known := o.find(right, left); !known || !found.Possible {
		t.Errorf("the other pair is %+v, known: %t", found, known)
	}
	if _, known := o.find(left, parsedSet(t, "right", "{id: other}", "node_selector: c")); known {
		t.Error("a new selector has the old one's answer")
	}
}

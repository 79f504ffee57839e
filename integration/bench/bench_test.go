package main

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dsfarm/dsfarm/pkg/types"
)

func TestPercentilesAreByNearestRank(t *testing.T) {
	var hundred samples
	for i := 100; i > 0; i-- {
		hundred = append(hundred, time.Duration(i))
	}
	got := []time.Duration{hundred.p50(), hundred.p99(), samples{9, 1, 5}.p50(), samples{9, 1, 5}.p99()}
	if want := []time.Duration{50, 99, 5, 9}; !slices.Equal(got, want) {
		t.Errorf("got %d, want %d", got, want)
	}
}

func TestVerdicts(t *testing.T) {
	const ms = time.Millisecond
	for want, r := range map[string]row{
		"| w | 15.0 ms | floor: 10.0 ms | 1.50× | at most 1.5× | met |":               within(1.5, "w", 15*ms, "floor", 10*ms),
		"| w | 16.0 ms | floor: 10.0 ms | 1.60× | at most 1.5× | **missed** |":        within(1.5, "w", 16*ms, "floor", 10*ms),
		"| w | 200 ms | Kubernetes: 1.00 s | 5.00× faster | 5× faster | met |":        faster(5, "w", 200*ms, time.Second),
		"| w | 250 ms | Kubernetes: 1.00 s | 4.00× faster | 5× faster | **missed** |": faster(5, "w", 250*ms, time.Second),
		"| w | 250 ms | Kubernetes |  | 5× faster | not run |":                        faster(5, "w", 250*ms, 0),
	} {
		if got := r.markdown(); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func TestNamesAreSeededAndNewOnesStartInNewWays(t *testing.T) {
	w, again := newWorld(1, 2000), newWorld(1, 2000)
	starts := map[types.NodeName]bool{}
	for i, n := range w.nodes {
		if n.name != again.nodes[i].name || i > 0 && n.name <= w.nodes[i-1].name {
			t.Fatalf("node %d is %s, which is unseeded, repeated or out of order", i, n.name)
		}
		starts[n.name[:2]] = true
	}
	names := unseenNames(w.rng, w.nodes, 500)
	if len(names) != 500 {
		t.Fatalf("got %d names, want 500", len(names))
	}
	for _, name := range names {
		if err := types.CheckName(name); err != nil || starts[name[:2]] {
			t.Errorf("%s starts as another name does, or is invalid (%v)", name, err)
		}
		starts[name[:2]] = true
	}
}

func TestHalfTheSetsSharePodIDsOnDifferentRacks(t *testing.T) {
	racks := map[types.PodID][]string{}
	for _, s := range rackSets(manySets, smallFleet/nodesPerRack) {
		if slices.Contains(racks[s.manifest.ID], s.rack) {
			t.Errorf("%s contends for rack %s", s.ref, s.rack)
		}
		racks[s.manifest.ID] = append(racks[s.manifest.ID], s.rack)
	}
	groups := map[int]int{}
	for _, group := range racks {
		groups[len(group)]++
	}
	if groups[1] != 500 || groups[2] != 200 || groups[100] != 1 {
		t.Errorf("groups by size are %v; want 500 alone, 200 pairs and one of 100", groups)
	}
}

func TestManifestsAreAbout450Bytes(t *testing.T) {
	for _, name := range daemons {
		if size := len(pod{newWorld(1, 1).nodes[0], everywhere(name)}.given().intent); size < 400 || size > 550 {
			t.Errorf("the manifest of %s has %d bytes", name, size)
		}
	}
}

func TestBadFlagsAreRefused(t *testing.T) {
	for args, want := range map[string]string{
		"-only place,plaec": `no scenario "plaec"`,
		"-scale 0":          "use 0.02 to 1",
		"-scale 0.05":       "use 1 to 25",
		"-trials 0":         "use 1 to 500",
		"place":             "with -only",
	} {
		if _, err := parseFlags(strings.Fields(args)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want an error with %q", args, err, want)
		}
	}
}

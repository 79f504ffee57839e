package integration

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/dsfarm/dsfarm/internal/store/status"
)

// zonesInOrder returns the zone of each start from the skipped+1st on, with repeats
// left out. A node's zone is the first letter of its name.
func (d *daemon) zonesInOrder(nodes map[string]*node, skipped int) string {
	text, _ := os.ReadFile(d.startLog)
	var zones []byte
	for _, line := range slices.Collect(strings.Lines(string(text)))[skipped:] {
		for name, n := range nodes {
			if strings.Contains(line, n.root+"/") {
				zones = append(zones, name[0])
			}
		}
	}
	return string(slices.Compact(zones))
}

func TestZonesUpdateInOrderAndAFailedBakeStopsTheRollout(t *testing.T) {
	t.Parallel()
	f := newFleet(t).withPager()
	first := f.startFarm("--name", "first")
	nodes := map[string]*node{}
	for _, name := range []string{"a1", "a2", "b1", "c1", "c2"} {
		nodes[name] = f.startNode(name, "--label", "role=web", "--label", "az="+name[:1])
	}
	d, set := f.newDaemon("app"), ds("app")
	release := func(version int, bake string) string {
		return fmt.Sprintf("node_selector: role=web\nrollout: {by: az, order: [c], bake: %s, max_unavailable: 100%%, min_ready: 100ms}\nmanifest: %s",
			bake, d.manifest(fmt.Sprintf("config: {v: %d}", version)))
	}
	must := func(args ...string) string {
		t.Helper()
		output, code := f.run(args...)
		if code != 0 {
			t.Fatalf("dsfarm %s exits with %d:\n%s", args, code, output)
		}
		return output
	}
	waitBake := func(wave string, updated, failures int) status.Status {
		t.Helper()
		return f.waitStatus(set, "a bake of "+wave, func(st status.Status) bool {
			return st.Updated == updated && st.Bake.Failures == failures &&
				slices.ContainsFunc(st.Waves.List, func(w status.Wave) bool { return w.Name == wave && w.State == status.WaveBaking })
		})
	}
	f.apply(set, release(1, "300ms"))
	f.waitState(set, status.Converged)
	f.apply(set, release(2, "300ms"))
	f.waitState(set, status.Converged)
	if got := d.zonesInOrder(nodes, 5); got != "cab" {
		t.Fatalf("the zones were updated in the order %s", got)
	}

	forecast := must("apply", "-f", f.file("id: app\n"+release(3, "1h")))
	wantText(t, strings.Join(strings.Fields(forecast), " "), "ds/app update 2 5", "one wave at a time: az=c, az=a, az=b", "must stay available for 1h0m0s")
	until := waitBake("az=c", 2, 0).Bake.Until
	wantText(t, must("explain", "ds/app", "b1"), "waiting for its wave, az=b: the wave az=c bakes until")
	following, _ := f.run("rollout", "status", "ds/app", "--timeout", "2s")
	wantText(t, following, "wave az=c is baking until")

	first.stop()
	f.startFarm("--name", "second")
	must("label", "a2", "az=c")
	if st := waitBake("az=c", 3, 0); st.Farm != "second" || !st.Bake.Until.Equal(until) {
		t.Fatalf("the bake was to end at %s, and farm %s has it end at %s", until, st.Farm, st.Bake.Until)
	}
	d.waitOne(nodes["a1"], 2)
	if output, code := f.run("rollout", "promote", "ds/app"); code == 0 || !strings.Contains(output, "--force") {
		t.Fatalf("a promotion in a bake exits with %d:\n%s", code, output)
	}
	must("rollout", "promote", "ds/app", "--force")
	waitBake("az=a", 4, 0)
	f.waitOpen()

	for failures, name := range []string{"a1", "c1"} {
		waitBake("az=a", 4, failures)
		if err := syscall.Kill(d.waitOne(nodes[name], 3), syscall.SIGKILL); err != nil {
			t.Fatal(err)
		}
	}
	f.waitOpen("rollout_stalled")
	wantText(t, must("describe", "ds/app"), "The pod on a1 did not stay available", "az=b", "by az, order c, bake 1h0m0s")

	must("rollout", "undo", "ds/app")
	f.waitState(set, status.Converged)
	f.waitOpen()
	d.waitOne(nodes["b1"], 2)
}

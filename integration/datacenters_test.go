package integration

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/dsfarm/dsfarm/internal/testrig"
)

func versioned(d *daemon, version string) string {
	return quickSpec("role=web", d.manifest("config: {v: "+version+"}"))
}

func TestDatacentersGetAGoodReleaseInOrderAndABadOneStopsInTheFirst(t *testing.T) {
	t.Parallel()
	f := newFederation(t)
	d := f.newDaemon("app")
	f.want(3, []string{"apply", "-f", f.file(versioned(d, "1")), "--id", "app", "--datacenters", "east,sooth"}, "no datacenter sooth")
	f.wantVersions("", "", "")

	answers, code := f.answers(versioned(d, "1"), "apply", "-f", "-", "--id", "app", "--datacenters", "west,east,south")
	starts, _ := os.ReadFile(d.startLog)
	lines := strings.Split(string(starts), "\n")
	for i, name := range []string{"west", "east", "south"} {
		if code != 0 || answers[i].Datacenter != name || len(lines) != 4 || !strings.Contains(lines[i], f.nodes[name].root+"/") {
			t.Fatalf("%s is not number %d: exit code %d, %+v, starts:\n%s", name, i+1, code, answers[i], starts)
		}
		wantText(t, string(answers[i].Result), `"result": "created"`, `"ready": true`)
	}
	f.want(0, f.releasing(versioned(d, "2")), "west: ds/app: converged")

	bad := f.releasing(fmt.Sprintf("node_selector: role=web\ntimeout: 1s\nrollout: {min_ready: 100ms, auto_rollback: true}\nmanifest: %s",
		d.manifest("config: {v: 3}", "status: {command: [false]}")))
	f.want(1, bad, "stopped in east", "rolled_back", "Not reached: south, west")
	// East now runs the old revision well, which must not pass for success.
	output := f.want(1, bad, "east: ds/app unchanged", "stopped in east", "rolled_back")
	f.wantVersions("3", "2", "2")
	f.want(1, []string{"rollout", "status", "ds/app", "--datacenters", "all"}, "west: ds/app: converged", "dsfarm: failed in east\n")
	f.want(0, []string{"rollout", "undo", "ds/app", "--datacenters", "all", "--dry-run"}, "east: ds/app would be updated", "south: ds/app unchanged")
	f.want(5, []string{"rollout", "undo", "ds/app", "--datacenters", "west,east"}, "nothing was written", "--to")
	f.wantEnd(f.paste(output, "To undo"), 0)
	f.wantVersions("2", "2", "2")

	answers, code = f.answers(versioned(d, "4"), "plan", "-f", "-", "--id", "app", "--datacenters", "all", "--exit-code")
	if code != 6 || answers[2].ExitCode != 6 || !bytes.Contains(answers[2].Result, []byte("west1")) {
		t.Errorf("plan exits with %d, and says of west: %s", code, answers[2].Result)
	}
	f.want(0, []string{"delete", "ds/app", "--datacenters", "south"})
	f.in["south"].waitGone("labels/pod/")
	f.want(3, []string{"delete", "ds/app", "--datacenters", "all"}, "west: ds/app deleted")
	f.wantVersions("", "", "")
}

func TestDatacentersResumeAReleaseAndSkipNoBake(t *testing.T) {
	t.Parallel()
	f := newFederation(t)
	d := f.newDaemon("app")
	short, long := f.releasing(versioned(d, "1"), "--bake", "2s"), f.releasing(versioned(d, "1"), "--bake", "1h")

	// South's bake cannot end while its record cannot be written.
	f.proxy.Set(testrig.Delay(testrig.Deadline).When(func(r testrig.Request) bool { return r.IsTxn() && isFor(r, "south", "/baked/") }))
	p := f.start(short...)
	p.WaitForOutput("south: baking")
	p.Signal(syscall.SIGINT)
	output := f.wantEnd(p, 130, "stopped in south: interrupted", "Done: east")
	f.wantVersions("1", "1", "")
	f.proxy.Set(testrig.Pass())
	output = f.wantEnd(f.paste(output, "To go on"), 0, "east: baked for 2s before", "south: baking", "west: baking")
	if strings.Contains(output, "east: baking") {
		t.Errorf("east baked twice: %s", output)
	}
	for _, n := range f.nodes {
		d.waitOne(n, 1)
	}

	p = f.start(long...)
	p.WaitForOutput("east: baking")
	if err := syscall.Kill(d.waitOne(f.nodes["east"], 1), syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	f.wantEnd(p, 1, "stopped in east: ds/app failed", "into its bake")

	healthy := f.file("")
	checked := f.releasing(quickSpec("role=web", d.manifest("config: {v: 2}", fmt.Sprintf("status: {command: [test, -e, %q], interval: 1s, failures: 1}", healthy))), "--bake", "1h")
	p = f.start(checked...)
	p.WaitForOutput("east: baking")
	if err := os.Remove(healthy); err != nil {
		t.Fatal(err)
	}
	f.wantEnd(p, 1, "into its bake: degraded")

	writeManualFile(t, healthy, "")
	f.in["east"].waitState(ds("app"), "converged")
	p = f.start(checked...)
	p.WaitForOutput("east: baking")
	f.want(0, []string{"rollout", "undo", "ds/app"})
	f.wantEnd(p, 1, "stopped in east: ds/app: its spec was changed")
	f.wantVersions("1", "1", "1")
}

func isFor(r testrig.Request, datacenter, key string) bool {
	return r.Query.Get("dc") == datacenter && bytes.Contains(r.Body, []byte(key))
}

func TestDatacentersThatAreKilledOrFrozenDelayNoOther(t *testing.T) {
	t.Parallel()
	f := newFederation(t)
	d := f.newDaemon("app")
	f.want(0, f.releasing(versioned(d, "1")))
	f.want(0, []string{"doctor", "--datacenters", "all"}, "south  ok")

	f.in["south"].Freeze()
	pods := f.start("get", "pods", "--datacenters", "all", "--answer-timeout", "4s")
	doctor := f.start("doctor", "--datacenters", "all", "--answer-timeout", "4s")
	status := f.start("rollout", "status", "ds/app", "--datacenters", "all", "--answer-timeout", "4s")
	p := f.start("get", "nodes", "--datacenters", "south,west,east", "--answer-timeout", "1h")
	p.WaitForOutput("east1")
	p.WaitForOutput("west1")
	if !regexp.MustCompile(`^DATACENTER +NAME .*\n((west +west1|east +east1) .*\n){2}$`).MatchString(p.Output()) {
		t.Errorf("while south is awaited, the output is: %s", p.Output())
	}
	p.Signal(syscall.SIGINT)
	f.wantEnd(p, 130)
	f.wantEnd(pods, 1, "east1", "west1", "south: no answer for 4s", "failed in south\n")
	f.wantEnd(doctor, 1, "west  ok", "south: no answer")
	f.wantEnd(status, 1, "west: ds/app: converged", "south: no answer")

	f.in["south"].Kill()
	answers, code := f.answers("", "get", "ds", "--datacenters", "all")
	codes := []int{code, answers[0].ExitCode, answers[1].ExitCode, answers[2].ExitCode}
	if !slices.Equal(codes, []int{1, 0, 1, 0}) || answers[1].Datacenter != "south" || answers[1].Error == "" || !bytes.Contains(answers[2].Result, []byte(`"ds/app"`)) {
		t.Errorf("the exit codes are %v, and the error of %s is %q", codes, answers[1].Datacenter, answers[1].Error)
	}
	f.want(1, []string{"wait", "ds/app", "--datacenters", "south", "--answer-timeout", "2s"}, "south: no answer for 2s")
	output := f.want(1, f.releasing(versioned(d, "2")), "stopped in south", "Done: east")
	d.waitOne(f.nodes["west"], 1)
	f.wantEnd(f.paste(output, "To go on without south"), 0)
	d.waitOne(f.nodes["west"], 2)
	f.want(1, []string{"rollout", "undo", "ds/app", "--datacenters", "all"}, "nothing was written")
	f.want(1, []string{"rollout", "undo", "ds/app", "--datacenters", "east,south,west"}, "west: ds/app updated", "dsfarm rollout undo ds/app --to=")
	f.want(1, []string{"delete", "ds/app", "--datacenters", "all"}, "west: ds/app deleted", "dsfarm delete ds/app --datacenters=south\n")
}

func TestDatacentersTakeNoHarmFromAWriteThatLandsLate(t *testing.T) {
	t.Parallel()
	f := newFederation(t)
	d, south := f.newDaemon("app"), f.in["south"]
	f.want(0, f.releasing(versioned(d, "1")))

	// South freezes between the command's last read and its write.
	writes, frozen := make(chan []byte, 1), make(chan struct{})
	f.proxy.Set(testrig.LateTxn(0).Times(1).When(func(r testrig.Request) bool {
		if !r.IsTxn() || !isFor(r, "south", `"daemon_sets/app"`) {
			return false
		}
		writes <- r.Body
		select {
		case <-frozen:
		case <-t.Context().Done():
		}
		return true
	}))
	p := f.start(f.releasing(versioned(d, "2"), "--bake", "1s", "--answer-timeout", "4s")...)
	testrig.Eventually(t, "the write to south", func() bool { return len(writes) > 0 })
	south.Freeze()
	close(frozen)
	output := f.wantEnd(p, 1, "stopped in south", "may still land", "Not reached: west")
	south.Thaw()
	south.waitValue("daemon_sets/app", "v: 2")
	d.waitOne(f.nodes["south"], 2)
	f.wantVersions("2", "2", "1")

	f.wantEnd(f.paste(output, "To go on,"), 0, "south: ds/app unchanged", "south: baking")
	f.wantVersions("2", "2", "2")
	d.waitOne(f.nodes["south"], 2)

	// The same write, later still, finds that the release was taken back.
	f.wantEnd(f.paste(output, "To undo"), 0)
	if _, err := south.Client.Raw().Write("/v1/txn", json.RawMessage(<-writes), nil, nil); err == nil || !strings.Contains(err.Error(), "409") {
		t.Errorf("the late write gives %v", err)
	}
	f.wantVersions("1", "1", "2")
}

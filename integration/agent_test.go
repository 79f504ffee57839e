package integration

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/dsfarm/dsfarm/internal/store/nodeinfo"
	"github.com/dsfarm/dsfarm/internal/store/status"
	"github.com/dsfarm/dsfarm/internal/testrig"
)

func TestDaemonsRunReviveFollowLabelsAndGo(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	f.startFarm()
	web1, web10 := f.startNode("web1", "--label", "role=spare"), f.startNode("web10", "--label", "role=web")
	web2 := f.startNode("web2", "--label", "role=web")
	logs := f.newDaemon("logship")
	f.apply(ds("logs"), quickSpec("role=web", logs.manifest()))
	f.waitReason(ds("logs"), status.Running, 2)
	logs.wantUndisturbed(web10)
	web1.catchUp()
	if started := logs.started(web1); len(started) > 0 || len(f.Keys("dsfarm/health/web1/")) > 0 {
		t.Fatalf("web1 has web10's pod: %v", started)
	}

	if err := syscall.Kill(logs.waitOne(web2, 1), syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	logs.waitOne(web2, 2)
	f.waitValue("dsfarm/health/web2/logship", `"Restarts":1`)

	f.label("role=web", "web1")
	f.label("role=db", "web2")
	logs.waitOne(web1, 1)
	logs.waitNone(web2)
	logs.wantUndisturbed(web10)

	f.Delete("daemon_sets/logs")
	logs.waitNone(web1)
	logs.waitNone(web10)
}

func TestFiveNodesShowFiveReasonsAndEachRecovers(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	f.startFarm()
	const enough = "--memory=1G"
	mislabelled := f.startNode("mislabelled", enough, "--label", "role=wbe")
	tainted := f.startNode("tainted", enough, "--label", "role=web")
	crowded := f.startNode("crowded", enough, "--label", "role=web")
	small := f.startNode("small", "--memory=100M", "--label", "role=web")
	dead := f.startNode("dead", enough, "--label", "role=web")
	f.waitValue("labels/node/dead", "web")
	dead.end(syscall.SIGKILL)
	f.destroySession(dead.session())
	f.Put("dsfarm/taints/tainted/repair", "new disk")
	squatter := f.newDaemon("squatter")
	f.apply(ds("squatter"), quickSpec("role=web", squatter.manifest("ports: [9100]"), "node_name: crowded"))
	f.waitReason(ds("squatter"), status.Running, 1)

	logs := f.newDaemon("logship")
	f.apply(ds("logs"), quickSpec("role=web", logs.limited("{memory: 256M}", "ports: [9100]")))
	want := map[status.Reason]int{status.NotSelected: 1, status.Tainted: 1, status.PortConflict: 1, status.InsufficientMemory: 1, status.NotReady: 1}
	waitReasons := func() {
		t.Helper()
		f.waitStatus(ds("logs"), fmt.Sprint("the reasons ", want), func(st status.Status) bool { return maps.Equal(st.Reasons, want) })
	}
	waitReasons()
	for _, step := range []struct {
		node   *node
		reason status.Reason
		cure   func()
	}{
		{mislabelled, status.NotSelected, func() { f.label("role=web", "mislabelled") }},
		{tainted, status.Tainted, func() { f.Delete("dsfarm/taints/tainted/repair") }},
		{crowded, status.PortConflict, func() { f.Delete("daemon_sets/squatter") }},
		{small, status.InsufficientMemory, func() { small.end(syscall.SIGTERM); small.start(enough) }},
		{dead, status.NotReady, func() { dead.start() }},
	} {
		if started := logs.started(step.node); len(started) > 0 {
			t.Fatalf("%s ran the pod while it was %s", step.node.name, step.reason)
		}
		step.cure()
		logs.waitOne(step.node, 1)
		delete(want, step.reason)
		want[status.Running]++
		waitReasons()
	}
}

func TestADaemonThatFillsItsNodeStaysAndCanBeUpdated(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	first := f.startFarm()
	web1 := f.startNode("web1", "--memory", "1000M", "--label", "role=web")
	cache := f.newDaemon("cache")
	version := func(n int) string {
		return quickSpec("role=web", cache.limited("{memory: 600M}", "ports: [11211]", fmt.Sprintf("config: {version: %d}", n)))
	}
	f.apply(ds("cache"), version(1))
	f.waitReason(ds("cache"), status.Running, 1)

	first.stop()
	f.startFarm()
	f.apply(ds("cache"), "# planned afresh\n"+version(1))
	f.waitReason(ds("cache"), status.Running, 1)
	cache.wantUndisturbed(web1)

	f.apply(ds("cache"), version(2))
	cache.waitOne(web1, 2)
	f.waitState(ds("cache"), status.Converged)
	f.waitValue("reality/web1/cache", "version: 2")
}

func TestAnIdleAgentWritesNothingAndPutsBackItsReports(t *testing.T) {
	t.Parallel()
	f := newFleet(t).withProxy()
	f.startFarm().stop() // It names the store.
	web1 := f.startNode("web1", "--label", "role=web")
	logs := f.newDaemon("logship")
	intent := "# as typed\r\n" + logs.manifest("status: {command: ['true']}") + "\r\n"
	f.Put("intent/web1/logship", intent)
	web1.waitPassing("logship")
	f.waitValue("reality/web1/logship", intent)

	// Counting transactions also catches a write of the same bytes.
	before := f.Snapshot("")
	writes, audits := make(chan string, 100), make(chan bool, 100)
	f.proxy.Set(testrig.Cut().When(func(r testrig.Request) bool {
		if onlyChecks := bytes.Count(r.Body, []byte(`"Verb":"check-`)) == bytes.Count(r.Body, []byte(`"Verb"`)); r.IsTxn() && onlyChecks {
			audits <- true
		} else if r.IsTxn() || r.Under("") && r.Method != "GET" {
			writes <- string(r.Body)
		}
		return false
	}))
	testrig.Eventually(t, "the agent to check its reports", func() bool { return len(audits) > 0 })
	if len(writes) > 0 {
		t.Errorf("an idle agent sent %s", <-writes)
	}
	testrig.Eventually(t, "at most three watches", func() bool { return f.proxy.Stats().InFlight <= 3 })
	f.wantUntouched(before)
	f.proxy.Set(testrig.Pass())

	f.DeleteTree("reality/")
	f.DeleteTree("dsfarm/health/")
	f.Put("dsfarm/nodes/web1", "junk")
	f.waitValue("reality/web1/logship", intent)
	f.waitValue("dsfarm/nodes/web1", "AgentReady")
	logs.wantUndisturbed(web1)
}

func TestANodeRegistersInOrderAndKeepsAnOperatorsLabels(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	web1 := f.startNode("web1", "--label", "role=web,az=a", "--cpus", "1.5", "--memory", "2G")
	f.waitValue("labels/node/web1", `{"az":"a","role":"web"}`)
	order := []uint64{f.Index("dsfarm/nodes/web1"), f.Index("dsfarm/alive/web1"), f.Index("labels/node/web1")}
	if !slices.IsSorted(order) {
		t.Errorf("record, lock and labels were written at %v", order)
	}
	record := web1.record()
	if record.Capacity != (nodeinfo.Capacity{MilliCPUs: 1500, MemoryBytes: 2 << 30}) || !record.Condition(nodeinfo.Ready).Status ||
		record.BootID == "" || record.Kernel == "" || record.OS == "" || record.AgentVersion == "" {
		t.Errorf("the record is %+v", record)
	}
	if !record.LimitsEnforced {
		web1.waitWarning("not enforced")
	}

	for typed, want := range map[string]string{
		"role=db # moved":         "role=db,az=a # moved",
		"{az: b,   role: db}\r\n": "{az: b,   role: db}\r\n",
		"{role":                   "{role",
	} {
		web1.end(syscall.SIGTERM)
		f.label(typed, "web1")
		web1.start()
		web1.catchUp()
		if got, _ := f.Get("labels/node/web1"); got != want {
			t.Errorf("the labels %q became %q", typed, got)
		}
		if typed == "{role" {
			web1.waitWarning("--label was not applied")
		}
	}
}

func TestANameOrARootHasOneAgent(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	web1 := f.startNode("web1")
	logs := f.newDaemon("logship")
	f.Put("intent/web1/logship", logs.manifest())
	web1.waitPassing("logship")
	before := f.Snapshot("")

	twin := f.newNode("web1", "--label", "role=twin", "--cpus", "64")
	twin.start()
	if code := twin.Wait(); code != 1 || len(logs.started(twin)) > 0 || f.Index("labels/node/web1") != 0 {
		t.Errorf("a second web1 exited with %d, and started %v", code, logs.started(twin))
	}
	wantText(t, twin.Output(), "node web1 already has a live agent", web1.root)
	if output, code := f.run("agent", "--node", "web1", "--root", web1.root); code != 1 || !strings.Contains(output, web1.root) {
		t.Errorf("a second agent in one root exited with %d: %s", code, output)
	}
	f.wantUntouched(before)

	web1.end(syscall.SIGTERM)
	output, _ := f.run("agent", "--node", "web2", "--root", web1.root)
	wantText(t, output, `belongs to node "web1", not "web2"`)
	logs.waitOne(web1, 1)
}

func TestEventsTellOfPressureCordonsAndReboots(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	web1 := f.startNode("web1")
	f.Put("dsfarm/taints/web10/cordoned", "another node")
	f.Put("dsfarm/taints/web1/cordoned", "new disk")
	web1.waitEvents("ready", "cordoned")

	web1.end(syscall.SIGTERM)
	record, _ := f.Get("dsfarm/nodes/web1")
	f.Put("dsfarm/nodes/web1", strings.Replace(record, web1.record().BootID, "an earlier boot", 1))
	web1.start("--min-free-disk", "100%")
	web1.waitEvents("ready", "cordoned", "rebooted", "out_of_disk")

	web1.end(syscall.SIGTERM)
	web1.start("--quiet-period", "1s")
	web1.waitEvents("ready", "cordoned", "rebooted", "out_of_disk", "disk_recovered")
	f.Delete("dsfarm/taints/web1/cordoned")
	web1.waitEvents("ready", "cordoned", "rebooted", "out_of_disk", "disk_recovered", "uncordoned")

	if err := os.Rename(web1.root, web1.root+".moved"); err != nil {
		t.Fatal(err)
	}
	f.waitValue("dsfarm/events/node/web1/recent", "not_ready")
	if err := os.Rename(web1.root+".moved", web1.root); err != nil {
		t.Fatal(err)
	}
	web1.waitEvents("ready", "cordoned", "rebooted", "out_of_disk", "disk_recovered", "uncordoned", "not_ready", "ready")
}

func TestEachLossOfAnAgentIsOneEventWhicheverFarmLeads(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	first := f.startFarm("--name", "first")
	web1, web2, web3 := f.startNode("web1"), f.startNode("web2"), f.startNode("web3")
	die := func(n *node) {
		n.end(syscall.SIGKILL)
		_, err := f.Client.Session().Destroy(n.session(), nil)
		f.must(err)
	}
	die(web1)
	web1.waitEvents("ready", "not_ready")

	// The next leader finds both nodes down, and takes them in name order.
	first.stop()
	die(web2)
	f.startFarm("--name", "second")
	web2.waitEvents("ready", "not_ready")
	web1.waitEvents("ready", "not_ready")

	// By the time that it tells of web3, it has seen web1 return.
	web1.start()
	web1.waitEvents("ready", "not_ready", "ready")
	die(web3)
	web3.waitEvents("ready", "not_ready")
	die(web1)
	web1.waitEvents("ready", "not_ready", "ready", "not_ready")
}

func TestAgentFlagsAreChecked(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	for flags, want := range map[string]string{
		"--node ../x":             "--node",
		"--node=":                 "required",
		"--cpus NaN":              "--cpus",
		"--memory 4Gi":            "such as 512M",
		"--min-free-disk 200%":    "0% to 100%",
		"--label web":             `--label "web"`,
		"--label a=1 --label a=2": "two values",
	} {
		output, code := f.run(append([]string{"agent", "--node", "web1", "--root", t.TempDir()}, strings.Fields(flags)...)...)
		if code != 2 || !strings.Contains(output, want) {
			t.Errorf("%s: exit code %d: %s", flags, code, output)
		}
	}
}

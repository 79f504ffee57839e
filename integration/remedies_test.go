package integration

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/hashicorp/consul/api"

	"github.com/dsfarm/dsfarm/internal/store/status"
	"github.com/dsfarm/dsfarm/internal/testrig"
)

// paste runs the first command in the page of an open alert, exactly as printed, and returns it.
func (f *fleet) paste(alert string) (command string) {
	f.t.Helper()
	testrig.Eventually(f.t, "a page of "+alert+" with a remedy", func() bool {
		for _, incident := range f.pager.Open() {
			if lines := strings.Split(fmt.Sprint(incident.Details["remedies"]), "\n"); alertName(incident) == alert && len(lines) > 1 {
				command = lines[1]
			}
		}
		return command != ""
	})
	bin := f.t.TempDir()
	f.must(os.Symlink(testrig.Binary(f.t), filepath.Join(bin, "dsfarm")))
	f.must(os.Symlink(testrig.ConsulBinary(f.t), filepath.Join(bin, "consul")))
	cmd := exec.Command("sh", "-ec", command)
	cmd.Env = append(f.Env(), "DSFARM_PREFIX=", "PATH="+bin+string(os.PathListSeparator)+os.Getenv("PATH"))
	if p := testrig.StartProcess(f.t, cmd); p.Wait() != 0 {
		f.t.Fatalf("%s failed: %s", command, p.Output())
	}
	return command
}

var operatorsKey = regexp.MustCompile(`^(daemon_sets|replication_controllers|labels|intent|dsfarm/taints)/`)

// pasteHarmless is paste for a remedy that only looks.
func (f *fleet) pasteHarmless(alerts ...string) {
	f.t.Helper()
	for _, alert := range alerts {
		before := f.Snapshot("")
		maps.DeleteFunc(before, func(key string, _ uint64) bool { return !operatorsKey.MatchString(key) })
		f.paste(alert)
		f.wantUntouched(before)
	}
}

func pacedSpec(selector, manifest, rollout string, more ...string) string {
	return fmt.Sprintf("node_selector: %q\nrollout: {min_ready: 100ms, max_unavailable: 1, %s}\nmanifest: %s\n%s", selector, rollout, manifest, strings.Join(more, "\n"))
}

func TestAStallsRemedyGoesBackEvenBesideAHold(t *testing.T) {
	t.Parallel()
	f := newFleet(t).withPager()
	f.startFarm()
	a, b, c := f.startNode("a", "--label", "role=web"), f.startNode("b", "--label", "role=web"), f.startNode("c", "--label", "role=web")
	d := f.newDaemon("-f")
	deploy := func(manifest, rollout string) {
		f.apply(ds("app"), pacedSpec("role=web", manifest, rollout, "max_removals: 0"))
	}
	deploy(d.manifest(), "")
	f.waitRunning("app", 3)
	f.label("role=wbe", "c")
	f.waitOpen("removals_held")
	deploy(d.manifest("status: {command: ['false']}"), "progress_deadline: 3s")
	open := f.waitOpen("removals_held", "rollout_stalled")
	for _, incident := range open {
		if remedies := fmt.Sprint(incident.Details["remedies"]); strings.Contains(remedies, "cordon") || strings.Contains(remedies, "approve") != (alertName(incident) == "removals_held") {
			t.Errorf("%s offers:\n%s", incident.Key, remedies)
		}
	}
	f.pasteHarmless("removals_held")
	f.wantExit(0, "rollout undo ds/app --to", "describe", "ds/app")
	f.wantExit(0, "rollout undo ds/app --to", "explain", "ds/app", "a")
	f.paste("rollout_stalled")
	f.waitOpen("removals_held")
	d.waitOne(a, 3)

	deploy(d.manifest("status: {command: ['false'], interval: 1s}"), "progress_deadline: 3s, auto_rollback: true")
	f.paste("rolled_back")
	f.waitOpen("removals_held")
	d.wantUndisturbed(b)
	d.wantUndisturbed(c)
}

func TestTheRemediesOfSetsWithNoAgents(t *testing.T) {
	t.Parallel()
	f := newFleet(t).withPager()
	f.startFarm()
	f.label("role=web", "a")
	for _, selector := range []string{"role=web", "gpu"} {
		f.Put("daemon_sets/older", spec("pod", "role=web"))
		f.waitOwner("a", "pod", ds("older"))
		f.Put("daemon_sets/a-newer", spec("pod", selector))
		if command := f.paste(map[string]string{"role=web": "contention", "gpu": "overlap"}[selector]); command != "dsfarm disable ds/a-newer" {
			t.Errorf("the remedy is %s", command)
		}
		f.waitOpen()
	}

	f.Put("replication_controllers/short", spec("short", "role=web")+"\nreplicas_desired: 2")
	f.waitIntents("short", "a")
	f.Put("daemon_sets/a-newer", "[")
	f.label("{", "b")
	f.pasteHarmless("invalid_spec", "invalid_labels", "not_enough_nodes")
	f.Put("replication_controllers/short", spec("short", "role=web")+"\nreplicas_desired: 1")
	f.Put("dsfarm/taints/a/draining", "")
	f.pasteHarmless("replica_stranded")

	// With no node left, the guard holds the pod of a deleted set.
	f.Delete("labels/node/b")
	f.Delete("labels/node/a")
	f.Delete("replication_controllers/short")
	f.Delete("daemon_sets/a-newer")
	f.waitState(rc("short"), status.Held)
	f.Put("daemon_sets/older", spec("pod", "role=web")+"\ndisabled: true")
	f.waitOpen("removals_held")
	testrig.Eventually(t, "the page to offer the spec", func() bool {
		return strings.Contains(fmt.Sprint(f.pager.Open()), "put back the last valid spec")
	})
	f.paste("removals_held")
	f.waitValue("replication_controllers/short", "replicas_desired: 1")
}

func TestTheRemediesOfFailingPodsAndNodesOnlyLook(t *testing.T) {
	t.Parallel()
	f := newFleet(t).withPager()
	f.pageSoonForNodes()
	farm := f.startFarm()
	a, b := f.startNode("a", "--label", "role=web"), f.startNode("b", "--label", "role=db")
	flag := f.file("")
	f.apply(ds("app"), pacedSpec("role=web", fmt.Sprintf(
		`{id: "-f", launchables: {main: {launchable_type: exec, command: [sh, -c, 'while test -e "$0"; do sleep 0.1; done', %q]}}}`, flag), "progress_deadline: 2s"))
	f.waitRunning("app", 1)
	f.must(os.Remove(flag))
	b.terminate(syscall.SIGKILL)
	f.pasteHarmless("pods_unavailable", "crash_looping", "nodes_down")

	farm.stop()
	f.Put("dsfarm/revisions/daemon_sets/app/state", "{")
	f.startFarm()
	f.pasteHarmless("state_lost")

	f.newDaemon("loose").runBeforeALoss(a)
	f.pasteHarmless("store_rewound")
}

// runBeforeALoss runs a pod, and then deletes its keys at once, as a restore would.
func (d *daemon) runBeforeALoss(n *node) {
	f, pod := n.f, n.name+"/"+d.pod
	f.Put("intent/"+pod, d.manifest())
	n.waitPassing(d.pod)
	var ops api.KVTxnOps
	for _, tree := range []string{"intent/", "reality/", "dsfarm/health/"} {
		ops = append(ops, &api.KVTxnOp{Verb: api.KVDelete, Key: tree + pod})
	}
	_, _, _, err := f.Client.KV().Txn(ops, nil)
	f.must(err)
}

package integration

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/dsfarm/dsfarm/internal/store/status"
	"github.com/dsfarm/dsfarm/internal/testrig"
)

func TestEscapedProcessesDoNotPileUpOrOutliveTheirPod(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	web1, web2, d := f.startNode("web1"), f.startNode("web2"), f.newDaemon("forker")
	forking := func(then string) string {
		return fmt.Sprintf(`{id: forker, launchables: {main: {launchable_type: exec, command: [sh, -c, 'setsid sh -c "$CHILD" & %s'], env: {CHILD: %q}}}}`, then, d.script())
	}
	f.Put("intent/web2/forker", forking("exec sleep 600"))
	f.Put("intent/web1/forker", forking("sleep 0.1"))
	testrig.Eventually(t, "three starts", func() bool { return len(d.started(web1)) >= 3 })
	if started := d.started(web1); slices.ContainsFunc(started[:len(started)-1], processRuns) {
		t.Errorf("of %v, more than the last runs", started)
	}
	f.Delete("intent/web1/forker")
	d.waitNone(web1)
	d.wantUndisturbed(web2)
}

func TestAnArtifactPackedOneFolderTooHighLeavesTheOldProcess(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	web1, app := f.startNode("web1"), f.newDaemon("app")
	hoist := func(artifact []byte) string {
		return fmt.Sprintf("{id: app, launchables: {main: {launchable_type: hoist, location: 'file://%s'}}}", f.file(string(artifact)))
	}
	f.Put("intent/web1/app", hoist(app.artifact()))
	web1.waitPassing("app")
	f.Put("intent/web1/app", hoist(app.artifactWith("app-2/bin/launch")))
	f.waitValue("dsfarm/health/web1/app", "app-2/bin/launch")
	f.waitValue("dsfarm/health/web1/app", `"Status":"critical"`)
	app.waitOne(web1, 1)
}

func TestASetSaysThatItsPodHasNoProcess(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	f.startFarm()
	f.startNode("web1", "--label", "role=web")
	artifact := f.file(string(f.newDaemon("logs").artifactWith("share/data")))
	f.apply(ds("logs"), quickSpec("role=web", fmt.Sprintf("{id: logs, launchables: {main: {launchable_type: hoist, location: 'file://%s'}}}", artifact)))
	if problem := f.waitProblem(ds("logs"), status.NoProcess); !strings.Contains(problem.Message, "data_only") {
		t.Errorf("the problem says %q", problem.Message)
	}
}

func TestWhatCannotStartIsRefusedAndTheLongestIDRuns(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	web1, d := f.startNode("web1"), f.newDaemon(strings.Repeat("p", 253))
	key := "web1/" + d.pod
	f.Put("intent/"+key, d.manifest())
	web1.waitPassing(d.pod)

	oversized := strings.Replace(d.manifest(), "cgroup:", "env: {BIG: "+strings.Repeat("x", 140_000)+"}, cgroup:", 1)
	for manifest, want := range map[string]string{
		oversized: `manifest.launchables.main.env: "BIG" is 140004 bytes`,
		"{id: 0b1e4a7c-52d3-4f6e-9a8b-0c1d2e3f4a5b}": "manifest.id: no agent runs a pod whose id is a UUID",
	} {
		for _, command := range []string{"validate", "apply"} {
			output, code := f.run(command, "-f", f.file(quickSpec("role=web", manifest)), "--id", "app")
			if code != 1 || !strings.Contains(output, want) || f.Index("daemon_sets/app") != 0 {
				t.Errorf("%s exited with %d: %.300s", command, code, output)
			}
		}
	}
	f.Put("intent/"+key, oversized)
	f.waitValue("dsfarm/health/"+key, "the kernel's limit")
	d.waitOne(web1, 1)

	f.Delete("intent/" + key)
	d.waitNone(web1)
}

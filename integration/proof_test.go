package integration

import (
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/dsfarm/dsfarm/internal/store/status"
)

func TestACanaryThatKillsItsHostGoesNoFurther(t *testing.T) {
	t.Parallel()
	f, set := newFleet(t), ds("app")
	f.startFarm()
	app := f.newDaemon("app")
	canary := f.startNode("a", "--label", "role=web")
	f.startNode("b", "--label", "role=web")
	f.apply(set, quickSpec("role=web", app.manifest()))
	f.waitRunning("app", 2)
	f.apply(set, "node_selector: role=web\nrollout: {min_ready: 4s, canary: 1, max_unavailable: 2}\nmanifest: "+app.manifest("config: {v: fatal}"))
	app.waitOne(canary, 2)
	f.waitStatus(set, "the canary to pass its check", func(st status.Status) bool {
		return st.Charged == 1 && slices.Contains(st.Timers.InMinReady.Nodes, "a")
	})

	// Its lock outlasts it by 10 to 20 s, which is well past min_ready.
	canary.end(syscall.SIGKILL)
	f.waitReason(set, status.Unhealthy, 1)
	if got := f.intentsWith("app", "fatal"); !slices.Equal(got, []string{"a"}) {
		t.Errorf("the revision has reached %v", got)
	}
}

func TestAnAgentVouchesForAPodOnceAndThenWritesNothing(t *testing.T) {
	t.Parallel()
	f, set := newFleet(t), ds("app")
	f.startFarm()
	app, n := f.newDaemon("app"), f.startNode("a", "--label", "role=web")
	f.apply(set, "node_selector: role=web\nrollout: {min_ready: 1s, canary: 1}\nmanifest: "+app.manifest())
	f.waitValue("dsfarm/health/a/app", `"Steady":1`)
	f.waitRunning("app", 1)
	before := f.Snapshot("dsfarm/health/")
	n.end(syscall.SIGTERM)
	n.start()
	n.catchUp()
	f.wantUntouched(before)
}

func TestOneReplicaInACrashLoopPages(t *testing.T) {
	t.Parallel()
	f, set := newFleet(t).withPager(), rc("app")
	f.startFarm()
	f.startNode("a", "--label", "role=web")
	f.apply(set, quickSpec("role=web", "{id: app, launchables: {main: {launchable_type: exec, command: [sh, -c, 'echo no licence; exit 3']}}}", "replicas_desired: 1"))
	page := f.waitOpen("crash_looping")[0]
	if page.Severity != "critical" || !strings.Contains(page.Summary, "rc/app: 1 pod in a crash loop: a") {
		t.Errorf("the page is %+v", page)
	}
	f.waitState(set, status.Degraded)
	f.wantExit(4, "degraded", "wait", "rc/app", "--timeout", time.Second.String())

	f.apply(set, quickSpec("role=web", f.newDaemon("app").manifest(), "replicas_desired: 1"))
	f.waitState(set, status.Converged)
	f.waitOpen()
}

func TestAPodWithAnIDLikeAUUIDIsNotIgnoredInSilence(t *testing.T) {
	t.Parallel()
	const id = "0b7e4c2a-91d3-4f6e-8a55-3c1d2e9f7b60"
	f := newFleet(t)
	f.Put("intent/a/"+id, f.newDaemon(id).manifest())
	f.startNode("a").waitWarning("pod " + id + " is not run")
}

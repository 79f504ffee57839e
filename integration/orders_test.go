package integration

import (
	"strings"
	"syscall"
	"testing"

	"github.com/dsfarm/dsfarm/internal/store/status"
)

func TestARestartAndAFreezeSurviveApplyAndAFailover(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	first := f.startFarm("--name", "first")
	a, b := f.startNode("a", "--label", "role=web"), f.startNode("b", "--label", "role=web")
	d := f.newDaemon("app")
	// With reload, only the order itself can make this a restart.
	manifest := strings.Replace(d.manifest(), "cgroup:", "reload: {signal: WINCH}, cgroup:", 1)
	spec := f.file(pacedSpec("role=web", manifest, ""))
	f.wantExit(0, "", "apply", "-f", spec, "--id", "app")
	f.waitRunning("app", 2)

	first.Signal(syscall.SIGSTOP)
	f.wantExit(0, "", "rollout", "restart", "ds/app")
	f.wantExit(4, "has yet to report", "wait", "ds/app", "--timeout", "300ms")
	first.Signal(syscall.SIGCONT)
	d.waitOne(a, 2)
	d.waitOne(b, 2)
	f.waitGone("dsfarm/approvals/restart/")
	f.waitRunning("app", 2)
	if f.Index("intent/b/app") < f.Index("reality/a/app") {
		t.Error("the second pod was restarted before the first was back")
	}

	f.wantExit(0, "", "freeze", "ds/app", "--reason", "an audit")
	changed := f.file(pacedSpec("role=web", d.manifest(), ""))
	f.wantExit(5, "an audit", "apply", "-f", changed, "--id", "app", "--force")
	f.wantExit(0, "", "apply", "-f", spec, "--id", "app")
	f.wantExit(5, "unfreeze", "rollout", "restart", "ds/app")
	intents := f.Snapshot("intent/")
	f.apply(ds("app"), pacedSpec("role=web", d.manifest(), ""))
	first.stop()
	f.startFarm("--name", "second")
	f.waitStatus(ds("app"), "the freeze to hold", func(st status.Status) bool {
		return st.Farm == "second" && st.State == status.Frozen && st.Reasons[status.Waiting] == 2
	})
	f.wantUntouched(intents)
	f.wantExit(0, "", "unfreeze", "ds/app")
	d.waitOne(b, 3)
}

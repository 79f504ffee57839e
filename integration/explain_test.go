package integration

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/hashicorp/consul/api"

	"github.com/dsfarm/dsfarm/internal/admin/explain"
	"github.com/dsfarm/dsfarm/internal/store/alertbook"
	"github.com/dsfarm/dsfarm/internal/store/status"
	"github.com/dsfarm/dsfarm/internal/testrig"
)

// waitFixes waits until explain gives a reason, and expects just these commands with it.
func (f *fleet) waitFixes(args string, reason status.Reason, want ...string) {
	f.t.Helper()
	var answer explain.Answer
	testrig.Eventually(f.t, fmt.Sprint(args, " to be ", reason), func() bool {
		f.must(json.Unmarshal([]byte(f.expect(0, "", "explain -o json "+args)), &answer))
		return answer.Reason == reason
	})
	var got []string
	for _, fix := range answer.Fixes {
		got = append(got, fix.Command)
	}
	if !slices.Equal(got, want) {
		f.t.Errorf("explain %s offers %q, want %q", args, got, want)
	}
}

func TestExplainHelpsWithTheNodeThatItIsAskedAbout(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	f.startFarm()
	f.startNode("web1", "--label", "role=web")
	f.startNode("web7", "--label", "role=web")
	f.label("role=db", "db1")
	f.apply(ds("app"), pacedSpec("role=web", f.newDaemon("app").manifest("status: {command: ['false']}"), "progress_deadline: 2s", "timeout: 1s"))
	f.waitStatus(ds("app"), "a remedy for both nodes", func(st status.Status) bool {
		return slices.ContainsFunc(st.Problems, func(p status.Problem) bool { return len(p.Nodes) == 2 && len(p.Remedies) > 0 })
	})
	for _, node := range []string{"web1", "web7"} {
		f.waitFixes("ds/app "+node, status.Unhealthy, "dsfarm logs ds/app --node="+node, "dsfarm describe node/"+node)
	}

	const unfreeze = "dsfarm unfreeze ds/app"
	f.expect(0, "", "freeze ds/app --reason audit")
	f.expect(0, "", "suspend web1 --for 1h")
	f.waitState(ds("app"), status.Frozen)
	f.waitReason(ds("app"), status.Suspended, 1)
	f.waitFixes("ds/app web1", status.Suspended, "dsfarm unsuspend node/web1", unfreeze)
	f.waitFixes("ds/app web7", status.Unhealthy, "dsfarm logs ds/app --node=web7", "dsfarm describe node/web7", unfreeze)
	f.waitFixes("ds/app db1", status.NotSelected, "dsfarm label node/db1 role=web", unfreeze)
}

func TestExplainOffersTheOutputOfAPodThatRunsBetweenCrashes(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	f.startFarm()
	f.startNode("web1", "--label", "role=web")
	f.startNode("web7", "--label", "role=web")
	flag := f.file("")
	script := fmt.Sprintf(`test -e %s && exec sleep 600; exit 1`, flag+".mended")
	f.apply(ds("app"), quickSpec("role=web", fmt.Sprintf("{id: app, launchables: {main: {launchable_type: exec, command: [sh, -c, %q]}}}", script)))
	f.waitProblem(ds("app"), status.Reason(alertbook.CrashLooping))
	f.must(os.Rename(flag, flag+".mended"))
	f.waitReason(ds("app"), status.Running, 2)
	f.waitFixes("ds/app web7", status.Running, "dsfarm logs ds/app --node=web7")
}

func TestExplainSaysWhereToReadOutputUnderAnOlderAgent(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	session, _, err := f.Client.Session().CreateNoChecks(&api.SessionEntry{}, nil)
	f.must(err)
	_, _, err = f.Client.KV().Acquire(&api.KVPair{Key: "dsfarm/alive/web1", Session: session}, nil)
	f.must(err)
	f.Put("dsfarm/nodes/web1", `{"conditions": [{"type": "Ready", "status": true}]}`)
	f.label("role=web", "web1")
	f.apply(ds("logs"), spec("logship", "role=web", "timeout: 1s"))
	f.startFarm()
	f.waitReason(ds("logs"), status.Unhealthy, 1)
	f.waitFixes("ds/logs web1", status.Unhealthy, "dsfarm logs --tail 50 logship", "dsfarm describe node/web1")
}

func TestExplainDoesNotCallAPodWithUnreadableLabelsUnowned(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	f.label("role=web", "web1")
	f.apply(ds("logs"), quickSpec("role=web", "{id: logship}"))
	f.startFarm()
	f.waitIntents("logship", "web1")
	f.prepare("logship", "web1")
	f.Put("intent/web1/app", "{id: app, requires: [logship]}")
	f.Delete("daemon_sets/logs")
	f.waitFixes("ds/logs web1", status.Required, "consul kv delete intent/web1/app")
	f.Put("labels/pod/web1/app", "{")
	f.waitFixes("ds/logs web1", status.Required, "consul kv get labels/pod/web1/app")
}

func TestExplainWritesCommandsAsTheFarmDoes(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	f.Put("prod/labels/node/db1", "role=db")
	f.Put("prod/daemon_sets/logs", spec("logship", "role=web"))
	f.waitFixes("--prefix prod ds/logs db1", status.NotSelected, "dsfarm --prefix=prod label node/db1 role=web")
}

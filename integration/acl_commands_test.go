package integration

import (
	"strings"
	"testing"

	"github.com/hashicorp/consul/api"

	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/status"
)

func TestCommandsWorkForAnOperatorAndOnlyLookForAReader(t *testing.T) {
	t.Parallel()
	f := newSecuredFleet(t)
	operator, reader, farmRole := f.newRole("", "operator"), f.newRole("", "reader"), f.newRole("", "farm")
	f.startFarm(farmRole.flags()...)
	f.startNode("web1", f.newRole("web1", "agent").flags()...)
	f.label("role=web", "web1")
	logs := f.newDaemon("logship")
	file := f.file("id: logs\n" + quickSpec("role=web", logs.manifest()))
	run := func(as *role, command string, wantCode int, says string) {
		t.Helper()
		output, code := f.run(as.flags(strings.Fields(command)...)...)
		if code != wantCode || !strings.Contains(output, says) {
			t.Errorf("dsfarm %s as %s exited with %d; want %d and %q:\n%s", command, as.policy.Name, code, wantCode, says, output)
		}
		f.wantNoToken(output)
	}
	change := func(command, key string) {
		t.Helper()
		before := f.Index(key)
		run(reader, command, 1, "Permission denied")
		if f.Index(key) != before {
			t.Errorf("a reader's dsfarm %s changed %s", command, key)
		}
		run(operator, command, 0, "")
		if f.Index(key) == before {
			t.Errorf("an operator's dsfarm %s left %s as it was", command, key)
		}
	}

	change("apply -f "+file, keys.Spec(ds("logs")))
	f.waitReason(ds("logs"), status.Running, 1)
	for command, says := range map[string]string{
		"get ds": "logs", "get nodes": "web1", "get pods": "logship", "get events": "scheduled", "get alerts": "",
		"describe ds/logs": "converged", "describe node/web1": "logship", "explain ds/logs web1": "running",
		"plan -f " + file: "logs", "render ds/logs web1": "logship", "rollout history ds/logs": "", "doctor": "can read every tree",
	} {
		run(reader, command, 0, says)
	}
	run(operator, "doctor", 0, "write an operator's but not a farm's")
	run(farmRole, "doctor", 0, "write a farm's but not an operator's")
	change("apply --source infra --prune -f "+file, keys.Sources.Set(ds("logs")))
	run(reader, "rollout history ds/logs --diff", 0, "(apply)")
	change("label web1 az=a", "labels/node/web1")
	run(reader, "get events node/web1", 0, "ran label: az=a")
	change("cordon web1", keys.Taint("web1", keys.Cordoned))
	suspension := "dsfarm/taints/web1/orders/suspend"
	change("suspend web1 --for 1h", suspension)
	change("unsuspend web1", suspension)
	f.waitReason(ds("logs"), status.Running, 1)
	run(reader, "logs ds/logs --node web1", 1, "deploy/acl/operator.hcl")
	run(operator, "logs ds/logs --node web1", 0, "")
	run(reader, "restart ds/logs web1", 1, "Permission denied")
	run(operator, "restart ds/logs web1", 0, "has restarted")
	for _, node := range []string{"web1", "web2"} {
		if _, err := f.newRole(node, "agent").client().KV().Put(&api.KVPair{Key: suspension}, nil); err == nil {
			t.Errorf("the token of %s can give web1 an order", node)
		}
	}
	change("freeze ds/logs --reason audit", keys.Freeze(ds("logs")))
	change("unfreeze ds/logs", keys.Freeze(ds("logs")))
	run(reader, "rollout restart ds/logs", 1, "Permission denied")
	run(operator, "rollout restart ds/logs", 0, "")
	change("silence ds/logs --for 1h", "dsfarm/approvals/silence/daemon_sets/logs")
	run(reader, "get silences", 0, "ds/logs")
	change("unsilence ds/logs", "dsfarm/approvals/silence/daemon_sets/logs")
	change("rollout pause ds/logs", keys.Spec(ds("logs")))
	change("delete ds/logs", keys.Spec(ds("logs")))
	f.waitGone("intent/")
}

package integration

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/hashicorp/consul/api"

	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/status"
	"github.com/dsfarm/dsfarm/internal/testrig"
)

func TestTheMainJobRunsUnderTheShippedPolicies(t *testing.T) {
	t.Parallel()
	f := newSecuredFleet(t)
	f.withPager()
	operator := f.newRole("", "operator").client().KV()
	put := func(key, value string) {
		_, err := operator.Put(&api.KVPair{Key: key, Value: []byte(value)}, nil)
		f.must(err)
	}
	remove := func(key string) {
		_, err := operator.Delete(key, nil)
		f.must(err)
	}
	running := f.startFarm(f.newRole("", "farm").flags("--log-level", "debug")...)
	web1 := f.startNode("web1", f.newRole("web1", "agent", "agent-labels").flags("--log-level", "debug", "--label", "role=web")...)
	web10 := f.startNode("web10", f.newRole("web10", "agent").flags("--log-level", "debug")...)
	put("labels/node/web10", "role=web")

	logs, app := f.newDaemon("logship"), f.newDaemon("app")
	put("replication_controllers/app", quickSpec("role=web", app.manifest(), "replicas_desired: 1"))
	for version := range 2 {
		put("daemon_sets/logs", quickSpec("role=web", logs.manifest("ports: [9100]", fmt.Sprintf("config: {v: %d}", version)), "max_removals: 0"))
		f.waitReason(ds("logs"), status.Running, 2)
	}
	logs.waitOne(web1, 2)
	logs.waitOne(web10, 2)
	f.waitState(rc("app"), status.Converged)

	remove("labels/node/web10")
	f.waitOpen("removals_held")
	put(keys.Approval(ds("logs")), "1")
	logs.waitNone(web10)
	f.waitOpen()

	for _, page := range []string{"/", "/ds/logs", "/rc/app", "/node/web1"} {
		running.waitPage(page, http.StatusOK, "")
	}
	remove("daemon_sets/logs")
	logs.waitNone(web1)
	f.waitGone(keys.Status(ds("logs")), keys.History(ds("logs")), keys.Lock(ds("logs")), "dsfarm/claims/", "dsfarm/alerts/")
	running.stop()
	f.waitGone("lock/", "dsfarm/farms/")

	for _, log := range []string{running.Output(), web1.Output(), web10.Output()} {
		if strings.Contains(strings.ToLower(log), "permission") {
			t.Errorf("a policy is not enough:\n%s", log)
		}
		f.wantNoToken(log)
	}
}

func TestEachTokenIsConfinedToItsOwnKeys(t *testing.T) {
	t.Parallel()
	f := newSecuredFleet(t)
	// The roles that may write each key, and the others that may read it.
	const viewers = "farm operator reader "
	access := map[string]struct{ write, read string }{
		"daemon_sets/logs":                        {"operator", viewers},
		"replication_controllers/app":             {"operator", viewers},
		"labels/node/web1":                        {"operator labeller", viewers},
		"labels/node/web10":                       {"operator", viewers},
		"dsfarm/taints/web1/cordoned":             {"operator", viewers + "agent labeller"},
		"dsfarm/taints/web10/cordoned":            {"operator", viewers},
		"dsfarm/approvals/daemon_sets/logs":       {"operator farm", viewers},
		"dsfarm/cluster":                          {"farm", viewers + "agent labeller"},
		"dsfarm/leader":                           {"farm", viewers},
		"dsfarm/farms/x":                          {"farm", viewers},
		"dsfarm/claims/web1":                      {"farm", viewers},
		"dsfarm/alerts/invalid_labels":            {"farm", viewers},
		"dsfarm/status/daemon_sets/logs":          {"farm", viewers},
		"dsfarm/events/daemon_sets/logs":          {"farm", viewers},
		"dsfarm/events/node/web1/recent":          {"farm agent labeller", viewers},
		"dsfarm/events/node/web10/recent":         {"farm", viewers},
		"dsfarm/revisions/daemon_sets/logs/state": {"farm", viewers},
		"lock/daemon_sets/logs":                   {"farm", viewers},
		"health/logship/web1":                     {"", viewers},
		"secrets/edge/key":                        {"", "keeper"},
		"secrets/edge2/key":                       {},
		"another/program":                         {},
	}
	for _, key := range []string{"intent/%s/logship", "labels/pod/%s/logship"} {
		access[fmt.Sprintf(key, "web1")] = struct{ write, read string }{"farm", viewers + "agent labeller"}
		access[fmt.Sprintf(key, "web10")] = struct{ write, read string }{"farm", viewers}
	}
	for _, key := range []string{"reality/%s/logship", "dsfarm/health/%s/logship", "dsfarm/nodes/%s", "dsfarm/alive/%s"} {
		access[fmt.Sprintf(key, "web1")] = struct{ write, read string }{"agent labeller", viewers}
		access[fmt.Sprintf(key, "web10")] = struct{ write, read string }{"", viewers}
	}
	_, err := f.Client.Catalog().Register(&api.CatalogRegistration{Node: "elsewhere", Address: "127.0.0.1"}, nil)
	f.must(err)
	foreign, _, err := f.Client.Session().CreateNoChecks(&api.SessionEntry{Node: "elsewhere"}, nil)
	f.must(err)

	for name, files := range map[string][]string{
		"farm": {"farm"}, "operator": {"operator"}, "reader": {"reader"}, "agent": {"agent"}, "labeller": {"agent", "agent-labels"},
		"keeper": {"agent-secrets"},
	} {
		client := f.newRole("web1", files...).client()
		want := func(what, allowed string, err error) {
			t.Helper()
			may := slices.Contains(strings.Fields(allowed), name)
			if may && err != nil || !may && (err == nil || !strings.Contains(err.Error(), "Permission denied")) {
				t.Errorf("%s: %s: allowed is %t, but the error is %v", name, what, may, err)
			}
		}
		for key, who := range access {
			_, err := client.KV().Put(&api.KVPair{Key: key}, nil)
			want("write "+key, who.write, err)
			_, _, err = client.KV().Get(key, nil)
			want("read "+key, who.write+" "+who.read, err)
		}
		for _, tree := range []string{"reality/web1", "dsfarm/nodes/web1", "dsfarm/", "labels/"} {
			_, err := client.KV().DeleteTree(tree, nil)
			want("delete all that starts with "+tree, "", err)
		}
		_, _, err := client.Session().CreateNoChecks(nil, nil)
		want("create a session", "farm agent labeller operator", err)
		_, err = client.Session().Destroy(foreign, nil)
		want("end another Consul node's session", "", err)
	}
}

func TestAFarmWithNoClientCertificateIsNotLetIn(t *testing.T) {
	t.Parallel()
	f := newSecuredFleet(t)
	running := f.launchFarm("--http-addr", f.secure.URL, "--ca-file", f.secure.TLS.CAFile, "--token-file", f.newRole("", "farm").tokenFile)
	running.WaitForOutput("tls: ")
	running.waitPage("/readyz", http.StatusServiceUnavailable, "")
	if stored := f.Keys(""); len(stored) > 0 {
		t.Errorf("it wrote %v", stored)
	}
}

func TestAFarmThatMayNoLongerReadRemovesNothing(t *testing.T) {
	t.Parallel()
	for _, tree := range []string{"labels/node/", "daemon_sets/", "intent/", "labels/pod/"} {
		t.Run(tree, func(t *testing.T) {
			t.Parallel()
			f := newSecuredFleet(t)
			farmRole := f.newRole("", "farm")
			running := f.startFarm(farmRole.flags()...)
			f.label("role=web", "a", "b")
			f.apply(ds("logs"), spec("logship", "role=web", "max_removals: 100%"))
			f.waitIntents("logship", "a", "b")
			intents, owners := f.Snapshot("intent/"), f.Snapshot("labels/pod/")

			farmRole.withhold(tree)
			// A watch ends with the rights that it began with, so it takes two changes to meet the loss.
			f.churnUntil(tree+"folder/", func() bool { code, _ := running.get("/readyz"); return code != http.StatusOK })
			running.waitPage("/readyz", http.StatusServiceUnavailable, "permission denied")
			running.waitPage("/metrics", http.StatusOK, "dsfarm_permission_denied 1")
			running.WaitForOutput("permission")

			farmRole.restore()
			f.label("role=web", "c")
			f.waitIntents("logship", "a", "b", "c")
			running.waitPage("/metrics", http.StatusOK, "dsfarm_permission_denied 0")
			f.wantUntouched(intents)
			f.wantUntouched(owners)
			f.wantNoToken(running.Output())
		})
	}
}

// churnUntil keeps changing a key, which wakes the watches on it, until done.
func (f *fleet) churnUntil(key string, done func() bool) {
	f.t.Helper()
	changes := 0
	testrig.Eventually(f.t, "changes to "+key+" to have their effect", func() bool {
		changes++
		f.Put(key, strconv.Itoa(changes))
		return done()
	})
}

func TestAnAgentThatMayNoLongerReadStopsNothing(t *testing.T) {
	t.Parallel()
	f := newSecuredFleet(t)
	agentRole := f.newRole("web1", "agent")
	f.Put("dsfarm/taints/web1/cordoned", "")
	web1, logs := f.startNode("web1", agentRole.flags()...), f.newDaemon("logship")
	f.Put("intent/web1/logship", logs.manifest())
	web1.waitPassing("logship")
	web1.waitEvents("ready", "cordoned")

	agentRole.withhold("intent/web1/", "labels/pod/web1/", "dsfarm/taints/web1/")
	f.Put("intent/web1/logship", "# wakes the watch\n"+logs.manifest())
	f.Put("dsfarm/taints/web1/cordoned", "wakes the watch")
	web1.WaitForOutput("permission fault: cannot follow the node's intents")
	web1.waitEvents("ready", "cordoned", "not_ready")
	web1.waitWarning("PermissionDenied")
	agentRole.restore()
	web1.waitEvents("ready", "cordoned", "not_ready", "ready")
	logs.wantUndisturbed(web1)

	f.Delete("intent/web1/logship")
	logs.waitNone(web1)
	f.wantNoToken(web1.Output())
}

func TestRotatedTokenFilesNeedNoRestart(t *testing.T) {
	t.Parallel()
	f := newSecuredFleet(t)
	farmRole, agentRole := f.newRole("", "farm"), f.newRole("web1", "agent", "agent-labels")
	running := f.startFarm(farmRole.flags("--log-level", "debug")...)
	web1, logs := f.startNode("web1", agentRole.flags("--log-level", "debug", "--label", "role=web")...), f.newDaemon("logship")
	f.apply(ds("logs"), quickSpec("role=web", logs.manifest()))
	f.waitReason(ds("logs"), status.Running, 1)
	sessions := []string{web1.session(), f.holder("lock/daemon_sets/logs")}

	farmRole.rotate()
	agentRole.rotate()
	f.apply(ds("monitor"), quickSpec("role=web", f.newDaemon("monitor").manifest()))
	f.waitReason(ds("monitor"), status.Running, 1)
	logs.wantUndisturbed(web1)
	if now := []string{web1.session(), f.holder("lock/daemon_sets/logs")}; !slices.Equal(now, sessions) {
		t.Errorf("the sessions went from %v to %v", sessions, now)
	}
	// Ending a session takes the new token too.
	running.stop()
	if left := f.Keys("lock/"); len(left) > 0 {
		t.Errorf("the farm left %v", left)
	}
	web1.end(syscall.SIGTERM)
	f.wantNoToken(running.Output(), web1.Output())
}

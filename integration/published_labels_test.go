package integration

import (
	"fmt"
	"net/http"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/hashicorp/consul/api"

	"github.com/dsfarm/dsfarm/internal/store/nodeinfo"
	"github.com/dsfarm/dsfarm/internal/store/status"
	"github.com/dsfarm/dsfarm/internal/testrig"
)

const (
	dbLabel   = "service.consul.io/db"
	tierLabel = "meta.consul.io/tier"
)

var fromConsul = []string{"--labels-from-consul", "--labels-interval", "1s"}

// consulHost is a node with a Consul client agent of its own.
type consulHost struct {
	*node
	local *testrig.ClientAgent
}

// newConsulHost starts the client agent, with the service db, and not dsfarm's.
func (f *fleet) newConsulHost(name, settings string) consulHost {
	f.t.Helper()
	h := consulHost{local: f.StartClient(f.t, testrig.WithConfig(settings))}
	h.node = f.newNode(name, "--http-addr", h.local.Addr)
	h.offer("db", "db", nil)
	return h
}

func (h consulHost) offer(id, name string, meta map[string]string) {
	h.f.t.Helper()
	h.f.must(h.local.Client.Agent().ServiceRegister(&api.AgentServiceRegistration{ID: id, Name: name, Meta: meta}))
}

func (h consulHost) waitPublished(what string, ok func(*nodeinfo.Published) bool) {
	h.f.t.Helper()
	testrig.Eventually(h.f.t, h.name+" to publish "+what, func() bool {
		published := h.record().Published
		return published != nil && ok(published)
	})
}

func tierIs(tier string) string { return fmt.Sprintf(`{"node_meta": {"tier": %q}}`, tier) }

func TestSetsSelectOnWhatNodesPublish(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	farm := f.startFarm()
	var hosts []consulHost
	for _, name := range []string{"a", "b", "c"} {
		h := f.newConsulHost(name, tierIs("edge"))
		h.start(fromConsul...)
		hosts = append(hosts, h)
	}
	f.startNode("plain", "--label", "role=web")
	edge, dumps, a := f.newDaemon("edge"), f.newDaemon("dumps"), hosts[0]
	f.apply(ds("edge"), quickSpec(tierLabel+"=edge,dsfarm.io/arch="+runtime.GOARCH, edge.manifest(), "max_removals: 1"))
	f.apply(ds("dumps"), quickSpec(dbLabel, dumps.manifest()))
	f.apply(ds("other"), spec("other", tierLabel+"!=edge"))
	f.waitRunning("edge", 3)
	f.waitRunning("dumps", 3)
	f.wantExit(0, "", "wait", "ds/dumps")

	f.wantExit(0, "without --labels-from-consul", "explain", "ds/other", "plain")
	f.wantExit(0, dbLabel+"=true", "describe", "node/a")
	f.wantExit(0, tierLabel+"=edge", "get", "nodes", "--published")
	f.wantExit(0, `"labels": {},`, "get", "nodes", "-l", dbLabel, "-o", "json")
	f.wantExit(1, "publishes the label "+dbLabel+" itself", "label", "a", dbLabel+"-")
	f.wantExit(0, "ds/other", "label", "a", tierLabel+"=core", "--dry-run")
	f.wantExit(0, "", "label", "a", "rack=7")
	if stored, _ := f.Get("labels/node/a"); stored != `{"rack":"7"}` {
		t.Errorf("the written labels are %s", stored)
	}
	farm.waitPage("/node/a", http.StatusOK, `<dd id="published"><code class="label">dsfarm.io/agent=`)
	f.waitIntents("other")

	// On a, only a pod's own instance of db is left. The others leave the tier.
	a.offer("db-of-pod", "db", map[string]string{"dsfarm_pod": "dumps"})
	f.must(a.local.Client.Agent().ServiceDeregister("db"))
	for _, h := range hosts[1:] {
		h.local.Reload(tierIs("core"))
	}
	f.waitIntents("other", "b", "c")
	f.waitReason(ds("edge"), status.RemovalHeld, 2)
	a.waitPublished("no db", func(p *nodeinfo.Published) bool { return p.Labels[dbLabel] == "" })
	f.waitReason(ds("dumps"), status.Removing, 1)
	records := f.Snapshot("dsfarm/nodes/")
	dumps.waitNone(a.node)
	f.wantUntouched(records)
	for _, h := range hosts {
		edge.waitOne(h.node, 1)
	}
}

func TestPublishedLabelsOutlastAClientThatDeniesOrIsDown(t *testing.T) {
	t.Parallel()
	f := newSecuredFleet(t)
	f.startFarm(f.newRole("", "farm").flags()...)
	h := f.newConsulHost("a", fmt.Sprintf(`{"node_meta": {"tier": "edge"}, "primary_datacenter": "dc1",
		"acl": {"enabled": true, "default_policy": "deny", "policy_ttl": "100ms", "tokens": {"agent": %q}}}`, testrig.ManagementToken))
	consulNode, err := h.local.Client.Agent().NodeName()
	f.must(err)
	server, err := f.Client.Agent().NodeName()
	f.must(err)
	role := f.newRole("a", "agent", "agent-consul", "agent-labels")
	role.rules = strings.ReplaceAll(role.rules, `"`+server+`"`, `"`+consulNode+`"`)
	role.restore()
	h.args = slices.Concat(h.args, fromConsul, []string{"--token-file", role.tokenFile})
	h.start()
	d := f.newDaemon("app")
	f.apply(ds("app"), quickSpec(tierLabel+"=edge,"+dbLabel, d.manifest()))
	f.waitRunning("app", 1)
	h.waitPublished("all its services", func(p *nodeinfo.Published) bool { return len(p.Complete) == 2 })
	pods, before := f.Snapshot("intent/"), fmt.Sprint(h.record().Published)
	wantSame := func(when string) {
		t.Helper()
		if now := fmt.Sprint(h.record().Published); now != before {
			t.Errorf("%s, the node publishes %s, and not %s", when, now, before)
		}
	}

	// The session's rule names the Consul node too, and must stay.
	granted := role.rules
	role.rules = strings.Replace(granted, fmt.Sprintf(`agent %q { policy = "read" }`, consulNode), "", 1)
	role.withhold("")
	h.waitWarning("may not read them all")
	h.waitWarning("node meta stay as they were")
	wantSame("with no permission")

	// With the record gone too, only the root has the last values.
	h.local.Kill()
	h.end(syscall.SIGKILL)
	f.Delete("dsfarm/nodes/a")
	f.waitProblem(ds("app"), status.UnknownLabels)
	h.start()
	h.WaitForOutput("cannot read the node's labels from Consul")
	h.local.Restart()
	h.waitWarning("may not read them all")
	wantSame("after a restart")

	role.rules = granted
	role.restore()
	testrig.Eventually(t, "the warning to end", func() bool { return !strings.Contains(fmt.Sprint(h.record().Warnings), "may not read") })
	wantSame("with permission again")
	f.waitRunning("app", 1)
	f.wantUntouched(pods)
	d.wantUndisturbed(h.node)
}

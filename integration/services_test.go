package integration

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/hashicorp/consul/api"

	"github.com/dsfarm/dsfarm/internal/store/status"
	"github.com/dsfarm/dsfarm/internal/testrig"
)

// onClient returns the fleet as a host sees it: through a Consul client agent of its own.
func (f *fleet) onClient(options ...testrig.ConsulOption) (*fleet, *testrig.ClientAgent) {
	f.t.Helper()
	client := f.StartClient(f.t, options...)
	return &fleet{Consul: client.Consul, t: f.t}, client
}

// waitService waits until the catalog's instances of a service are exactly these, each
// as "ADDRESS:PORT STATUS", and returns them.
func (f *fleet) waitService(name string, want ...string) (found []*api.ServiceEntry) {
	f.t.Helper()
	testrig.EventuallyNil(f.t, fmt.Sprintf("service %s to be %q", name, want), func() (err error) {
		found, _, err = f.Client.Health().Service(name, "", false, nil)
		var got []string
		for _, e := range found {
			got = append(got, fmt.Sprintf("%s:%d %s", e.Service.Address, e.Service.Port, e.Checks.AggregatedStatus()))
		}
		if slices.Sort(got); err == nil && !slices.Equal(got, want) {
			err = fmt.Errorf("it is %q", got)
		}
		return err
	})
	return found
}

// countRequests counts, from now on, the requests whose paths start so. It replaces any fault.
func (f *fleet) countRequests(path string) *atomic.Int64 {
	count := new(atomic.Int64)
	f.proxy.Set(testrig.Delay(0).When(func(r testrig.Request) bool {
		if strings.HasPrefix(r.Path, path) {
			count.Add(1)
		}
		return false
	}))
	return count
}

func isDeregistration(r testrig.Request) bool {
	return strings.HasPrefix(r.Path, "/v1/agent/service/deregister/")
}

func (n *node) waitNoWarning(text string) {
	n.f.t.Helper()
	testrig.Eventually(n.f.t, "no warning about "+text, func() bool { return !strings.Contains(fmt.Sprint(n.record().Warnings), text) })
}

// failsIf returns a status field whose check fails while a file exists.
func failsIf(path string) string {
	return fmt.Sprintf("status: {command: [test, '!', -e, %q], interval: 200ms}", path)
}

const (
	edgeService  = "services: [{name: edge, port: 8080}]"
	edgePassing  = "127.0.0.2:8080 passing"
	edgeCritical = "127.0.0.2:8080 critical"
)

func TestServiceFollowsItsPod(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	host, _ := f.onClient()
	f.startFarm()
	n := host.withProxy().startNode("web1", "--address", "127.0.0.2", "--label", "az=a")
	d, sick := f.newDaemon("relay"), filepath.Join(t.TempDir(), "sick")
	rollOut := func(manifest string) {
		t.Helper()
		was := f.status(ds("relay")).Revision
		f.apply(ds("relay"), quickSpec("", manifest))
		f.waitStatus(ds("relay"), "the new revision", func(st status.Status) bool {
			return st.Revision != was && st.Available == 1 && st.State == status.Converged
		})
	}
	requests := host.countRequests("/v1/agent/")
	rollOut(d.manifest(failsIf(sick)))
	if got := requests.Load(); got != 0 {
		t.Errorf("an agent with no services made %d requests about them", got)
	}

	// Neither a new service nor a label that it looks up restarts the pod, which has no reload.
	const services = `services: [{name: edge, port: 8080, tags: [metrics, "on-${{ node.name }}"], meta: {az: "${{ node.labels.az }}"}}]`
	rollOut(d.manifest(failsIf(sick), services))
	got := f.waitService("edge", edgePassing)[0].Service
	if diff := cmp.Diff(map[string]string{"az": "a", "dsfarm_pod": "relay", "dsfarm_node": "web1"}, got.Meta); diff != "" || !slices.Equal(got.Tags, []string{"metrics", "on-web1"}) {
		t.Errorf("the tags are %q, and the meta (-want +got)\n%s", got.Tags, diff)
	}
	f.label("az=b", "web1")
	testrig.Eventually(t, "the new label", func() bool { return f.waitService("edge", edgePassing)[0].Service.Meta["az"] == "b" })
	rendered, _ := f.run("render", "ds/relay", "web1")
	wantText(t, rendered, "on-web1", "az: b")
	d.waitOne(n, 1)

	f.must(os.WriteFile(sick, nil, 0o600))
	f.waitService("edge", edgeCritical)
	f.must(os.Remove(sick))
	f.waitService("edge", edgePassing)

	_, _ = f.run("suspend", "web1", "--for", "1h")
	f.waitService("edge")
	_, _ = f.run("unsuspend", "web1")
	f.waitService("edge", edgePassing)
	d.waitOne(n, 2)
}

func TestServiceOutlivesRestarts(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	host, client := f.onClient()
	n, d := host.startNode("web1", "--address", "127.0.0.2"), f.newDaemon("relay")
	f.Put("intent/web1/relay", d.manifest(failsIf("/absent"), edgeService))
	// Any change of the service or its check, however brief, would move this on.
	changed := func() uint64 {
		f.waitService("edge", edgePassing)
		checks, _, err := f.Client.Health().Checks("edge", nil)
		f.must(err)
		return checks[0].ModifyIndex
	}
	before := changed()
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
		n.end(signal)
		n.start()
		n.WaitForOutput("registered a service")
		n.catchUp()
	}
	if after := changed(); after != before {
		t.Errorf("the check went from index %d to %d", before, after)
	}

	// Consul's agent comes back with none of what it had stored.
	self, err := client.Client.Agent().Self()
	f.must(err)
	client.Kill()
	for _, folder := range []string{"services", "checks"} {
		f.must(os.RemoveAll(filepath.Join(self["DebugConfig"]["DataDir"].(string), folder)))
	}
	client.Restart()
	testrig.Eventually(t, "Consul's agent to have the service again", func() bool {
		state, _, _ := client.Client.Agent().AgentHealthServiceByName("edge")
		return state == api.HealthPassing
	})
	f.waitService("edge", edgePassing)
	d.waitOne(n, 1)
}

func TestServiceLeavesBeforeItsPodStops(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	host, _ := f.onClient()
	n, seen := host.withProxy().startNode("web1", "--address", "127.0.0.2"), filepath.Join(t.TempDir(), "seen")
	script := fmt.Sprintf(`trap '%s catalog services -http-addr %s > %[3]s.new; mv %[3]s.new %[3]s; exit' TERM; sleep 600 & wait`, testrig.ConsulBinary(t), f.Addr, seen)
	f.Put("intent/web1/relay", fmt.Sprintf("{id: relay, launchables: {main: {launchable_type: exec, command: [sh, -c, %q]}}, %s}", script, edgeService))
	f.waitService("edge", edgePassing)

	host.proxy.Set(testrig.Delay(2 * time.Second).When(isDeregistration))
	f.Delete("intent/web1/relay")
	f.waitGone("dsfarm/health/web1/relay")
	if text, err := os.ReadFile(seen); string(text) != "consul\n" {
		t.Errorf("at TERM the catalog held %q (%v)", text, err)
	}

	// With nothing left, the next agent does not ask.
	n.end(syscall.SIGTERM)
	requests := host.countRequests("/v1/agent/")
	n.start()
	n.catchUp()
	if got := requests.Load(); got != 0 {
		t.Errorf("it made %d requests about services", got)
	}
}

func TestNoServiceIsLeftBehind(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	host, _ := f.onClient()
	// These share the Consul agent, and have the same pod and service.
	neighbours := []string{"127.0.0.3:8080 passing", "127.0.0.4:8080 passing"}
	host.newNode("web10", "--address", "127.0.0.3").start()
	host.newNode("web1", "--address", "127.0.0.4", "--prefix", "other").start()
	n, d := host.withProxy().startNode("web1", "--address", "127.0.0.2"), f.newDaemon("relay")
	for _, key := range []string{"intent/web1/relay", "intent/web10/relay", "other/intent/web1/relay"} {
		f.Put(key, d.manifest(edgeService))
	}
	all := append([]string{edgePassing}, neighbours...)
	f.waitService("edge", all...)

	// The pod goes though its service cannot, and then the agent crashes.
	host.proxy.Set(testrig.Status(http.StatusInternalServerError).When(isDeregistration))
	f.Delete("intent/web1/relay")
	d.waitNone(n)
	n.waitWarning("service edge of pod relay")
	n.end(syscall.SIGKILL)
	host.proxy.Set(testrig.Pass())
	n.start()
	f.waitService("edge", neighbours...)
	n.waitNoWarning("service edge")

	// The root is wiped, and no process is left to tell of the pod.
	f.Put("intent/web1/relay", d.manifest(edgeService))
	f.waitService("edge", all...)
	n.end(syscall.SIGKILL)
	n.stopPods()
	f.Delete("intent/web1/relay")
	_, err := f.Client.Session().Destroy(n.session(), nil)
	f.must(err)
	f.must(os.RemoveAll(n.root))
	n.start()
	f.waitService("edge", neighbours...)
}

func TestServicesUnderACLs(t *testing.T) {
	t.Parallel()
	f := newSecuredFleet(t)
	// The client's own token can register its node, and no service.
	policy, _, err := f.Client.ACL().PolicyCreate(&api.ACLPolicy{Name: "client", Rules: `node_prefix "" { policy = "write" }`}, nil)
	f.must(err)
	token, _, err := f.Client.ACL().TokenCreate(&api.ACLToken{Policies: []*api.ACLTokenPolicyLink{{ID: policy.ID}}}, nil)
	f.must(err)
	host, _ := f.onClient(testrig.WithConfig(fmt.Sprintf(
		`{"primary_datacenter": "dc1", "acl": {"enabled": true, "default_policy": "deny", "policy_ttl": "100ms", "token_ttl": "100ms", "tokens": {"agent": %q}}}`, token.SecretID)))
	role := (&securedFleet{fleet: host, secure: f.secure}).newRole("web1", "agent", "agent-services")
	role.withhold("edge")
	n, d, sick := host.startNode("web1", "--address", "127.0.0.2", "--token-file", role.tokenFile), f.newDaemon("relay"), filepath.Join(t.TempDir(), "sick")

	f.Put("intent/web1/relay", d.manifest(failsIf(sick), edgeService))
	n.waitPassing("relay")
	n.waitWarning("service edge of pod relay: register the service: permission denied")
	role.restore()
	f.waitService("edge", edgePassing)
	n.waitNoWarning("service edge")
	d.waitOne(n, 1)

	// Consul's agent writes to the catalog with the token that registered the service.
	role.rotate()
	n.catchUp()
	f.must(os.WriteFile(sick, nil, 0o600))
	f.waitService("edge", edgeCritical)
	role.rotate()
	f.Delete("intent/web1/relay")
	f.waitService("edge")
}

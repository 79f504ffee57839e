package integration

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/dsfarm/dsfarm/internal/store/events"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/status"
	"github.com/dsfarm/dsfarm/internal/testrig"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// fleet is one test's Consul, and what stands around it. The test itself always
// reaches Consul directly.
type fleet struct {
	*testrig.Consul
	t *testing.T
	// proxy and pager are nil until withProxy and withPager.
	proxy *testrig.Proxy
	pager *testrig.Pager
	// config is the path of the farm.yaml that startFarm passes, if any.
	config string
	// program, unless empty, is run in place of this tree's dsfarm.
	program string
	// env is added to the environment of the commands that start.
	env []string
}

func newFleet(t *testing.T, options ...testrig.ConsulOption) *fleet {
	t.Helper()
	return &fleet{Consul: testrig.StartConsul(t, options...), t: t}
}

// withProxy sends the commands that start from now on through f.proxy.
func (f *fleet) withProxy() *fleet {
	f.t.Helper()
	f.proxy = testrig.StartProxy(f.t, f.Consul)
	return f
}

// withPager makes the farms that start from now on page f.pager.
func (f *fleet) withPager() *fleet {
	f.t.Helper()
	f.pager = testrig.StartPager(f.t)
	f.pageAt(f.pager.URL)
	return f
}

func (f *fleet) pageAt(url string) {
	f.t.Helper()
	f.config = f.file(fmt.Sprintf("alerts:\n  pagerduty: {routing_key_file: %q, low_urgency_routing_key_file: %q, url: %q}\n",
		f.file(testrig.RoutingKey+"\n"), f.file(testrig.LowUrgencyRoutingKey+"\n"), url))
}

// file writes a file that lasts as long as the test, and returns its path.
func (f *fleet) file(text string) string {
	f.t.Helper()
	path := filepath.Join(f.t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		f.t.Fatal(err)
	}
	return path
}

// start runs dsfarm against the fleet's Consul, until it ends or the test does.
func (f *fleet) start(args ...string) *testrig.Process {
	f.t.Helper()
	cmd := exec.Command(cmp.Or(f.program, testrig.Binary(f.t)), args...)
	cmd.Env = f.Env()
	if f.proxy != nil {
		cmd.Env = f.proxy.Env()
	}
	cmd.Env = append(append(cmd.Env, "DSFARM_PREFIX="), f.env...)
	return testrig.StartProcess(f.t, cmd)
}

// run runs dsfarm to its end, and returns all its output and its exit code.
func (f *fleet) run(args ...string) (output string, code int) {
	f.t.Helper()
	p := f.start(args...)
	code = p.Wait()
	return p.Output(), code
}

// farm is a running `dsfarm farm`.
type farm struct {
	*testrig.Process
	t *testing.T
	// url is where its pages are, with no closing slash.
	url string
}

var listening = regexp.MustCompile(`listening.*(127\.0\.0\.1:\d+).*\n|(127\.0\.0\.1:\d+).*listening`)

// launchFarm starts a farm, and waits only until it listens.
func (f *fleet) launchFarm(args ...string) *farm {
	f.t.Helper()
	args = append([]string{"farm", "--listen", "127.0.0.1:0"}, args...)
	if f.config != "" {
		args = append(args, "--config", f.config)
	}
	p := f.start(args...)
	p.WaitForOutput("listening")
	var match []string
	testrig.Eventually(f.t, "the farm's address", func() bool {
		match = listening.FindStringSubmatch(p.Output())
		return match != nil
	})
	return &farm{Process: p, t: f.t, url: "http://" + match[1] + match[2]}
}

// startFarm starts a farm, and waits until it is ready.
func (f *fleet) startFarm(args ...string) *farm {
	f.t.Helper()
	started := f.launchFarm(args...)
	started.waitPage("/readyz", http.StatusOK, "")
	return started
}

// stop sends SIGTERM, and expects a clean exit.
func (p *farm) stop() {
	p.t.Helper()
	p.Signal(syscall.SIGTERM)
	if code := p.Wait(); code != 0 {
		p.t.Fatalf("the farm exited with %d on SIGTERM", code)
	}
}

func (p *farm) get(path string) (code int, body string) {
	p.t.Helper()
	response, err := http.Get(p.url + path)
	if err != nil {
		p.t.Fatal(err)
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		p.t.Fatal(err)
	}
	return response.StatusCode, string(text)
}

// waitPage waits until a page has a status code and holds some text.
func (p *farm) waitPage(path string, code int, text string) {
	p.t.Helper()
	testrig.EventuallyNil(p.t, fmt.Sprintf("%s to give %d and %q", path, code, text), func() error {
		if got, body := p.get(path); got != code || !strings.Contains(body, text) {
			return fmt.Errorf("it gives %d:\n%s", got, body)
		}
		return nil
	})
}

func ds(id string) types.SetRef { return types.SetRef{Kind: types.DaemonSet, ID: types.SetID(id)} }

func rc(id string) types.SetRef {
	return types.SetRef{Kind: types.ReplicationController, ID: types.SetID(id)}
}

// spec returns a spec for a pod that has nothing but an id. Each of more is a
// further top-level line.
func spec(pod, selector string, more ...string) string {
	return fmt.Sprintf("node_selector: %q\nmanifest: {id: %s}\n%s\n", selector, pod, strings.Join(more, "\n"))
}

// apply stores a spec as an operator would.
func (f *fleet) apply(set types.SetRef, spec string) {
	f.t.Helper()
	f.CLI("kv", "put", keys.Spec(set), "@"+f.file(spec))
}

// names returns web01, web02 and so on, for the stem web.
func names(stem string, count int) []string {
	all := make([]string, count)
	for i := range all {
		all[i] = fmt.Sprintf("%s%02d", stem, i+1)
	}
	return all
}

// label replaces the labels of each node in turn.
func (f *fleet) label(labels string, nodes ...string) {
	f.t.Helper()
	for _, node := range nodes {
		f.Put("labels/node/"+node, labels)
	}
}

// status returns a set's status, which is zero if it has none.
func (f *fleet) status(set types.SetRef) (st status.Status) {
	f.t.Helper()
	if value, ok := f.Get(keys.Status(set)); ok {
		if err := json.Unmarshal([]byte(value), &st); err != nil {
			f.t.Fatalf("the status of %s: %v", set, err)
		}
	}
	return st
}

// waitStatus waits for a status that describes the spec now stored, or its
// absence, and passes a test.
func (f *fleet) waitStatus(set types.SetRef, what string, ok func(status.Status) bool) (st status.Status) {
	f.t.Helper()
	index := f.Index(keys.Spec(set))
	testrig.EventuallyNil(f.t, fmt.Sprintf("%s at index %d: %s", set, index, what), func() error {
		st = f.status(set)
		if st.State == "" || uint64(st.ObservedIndex) != index || !ok(st) {
			return fmt.Errorf("its status is %s", status.Encode(st))
		}
		return nil
	})
	return st
}

func (f *fleet) waitState(set types.SetRef, state status.State) status.Status {
	f.t.Helper()
	return f.waitStatus(set, "the state "+string(state), func(st status.Status) bool { return st.State == state })
}

// waitReason waits until exactly count nodes have a reason.
func (f *fleet) waitReason(set types.SetRef, reason status.Reason, count int) status.Status {
	f.t.Helper()
	return f.waitStatus(set, fmt.Sprintf("%d nodes %s", count, reason), func(st status.Status) bool { return st.Reasons[reason] == count })
}

// waitProblem waits for a problem with a reason, and returns it.
func (f *fleet) waitProblem(set types.SetRef, reason status.Reason) status.Problem {
	f.t.Helper()
	matches := func(p status.Problem) bool { return p.Reason == reason }
	st := f.waitStatus(set, "the problem "+string(reason), func(st status.Status) bool { return slices.ContainsFunc(st.Problems, matches) })
	return st.Problems[slices.IndexFunc(st.Problems, matches)]
}

// events returns a set's history, oldest first.
func (f *fleet) events(set types.SetRef) []events.Event {
	f.t.Helper()
	value, _ := f.Get(keys.SetEvents(set))
	return events.Parse([]byte(value))
}

// intents returns the nodes, in name order, that have an intent for a pod.
func (f *fleet) intents(pod string) (nodes []string) {
	f.t.Helper()
	for _, key := range f.Keys("intent/") {
		if node, id, _ := keys.Intents.Pair(key); id == pod {
			nodes = append(nodes, node)
		}
	}
	slices.Sort(nodes)
	return nodes
}

// waitIntents waits until exactly these nodes have an intent for a pod.
func (f *fleet) waitIntents(pod string, nodes ...string) {
	f.t.Helper()
	want := slices.Sorted(slices.Values(nodes))
	testrig.EventuallyNil(f.t, fmt.Sprintf("%s on %v", pod, want), func() error {
		if got := f.intents(pod); !slices.Equal(got, want) {
			return fmt.Errorf("it is on %v", got)
		}
		return nil
	})
}

// waitOwner waits until a pod's labels name a set.
func (f *fleet) waitOwner(node, pod string, set types.SetRef) {
	f.t.Helper()
	testrig.EventuallyNil(f.t, fmt.Sprintf("%s to own %s on %s", set, pod, node), func() error {
		var labels map[string]string
		value, _ := f.Get("labels/pod/" + node + "/" + pod)
		if json.Unmarshal([]byte(value), &labels) != nil || labels[keys.OwnerLabel(set.Kind)] != string(set.ID) {
			return fmt.Errorf("its labels are %q", value)
		}
		return nil
	})
}

// waitGone waits until no key starts with any of the prefixes.
func (f *fleet) waitGone(prefixes ...string) {
	f.t.Helper()
	for _, prefix := range prefixes {
		testrig.EventuallyNil(f.t, prefix+" to go", func() error {
			if left := f.Keys(prefix); len(left) > 0 {
				return fmt.Errorf("there is still %v", left)
			}
			return nil
		})
	}
}

// wantUntouched fails unless every key of a Snapshot is as it was then.
func (f *fleet) wantUntouched(before map[string]uint64) {
	f.t.Helper()
	if len(before) == 0 {
		f.t.Fatal("the snapshot is empty, so it proves nothing")
	}
	now := f.Snapshot("")
	for _, key := range slices.Sorted(maps.Keys(before)) {
		if now[key] != before[key] {
			f.t.Errorf("%s went from index %d to %d", key, before[key], now[key])
		}
	}
}

// waitOpen waits until the pager's open incidents are exactly those of the named
// alerts, and returns them, oldest first.
func (f *fleet) waitOpen(alerts ...string) (open []testrig.Incident) {
	f.t.Helper()
	want := slices.Sorted(slices.Values(alerts))
	testrig.EventuallyNil(f.t, fmt.Sprintf("the open incidents to be %v", want), func() error {
		open = f.pager.Open()
		var got []string
		for _, incident := range open {
			got = append(got, alertName(incident))
		}
		slices.Sort(got)
		if !slices.Equal(got, want) {
			return fmt.Errorf("they are %+v", open)
		}
		return nil
	})
	return open
}

// incidents returns the incidents, open or resolved, of one alert.
func (f *fleet) incidents(alert string) []testrig.Incident {
	return slices.DeleteFunc(f.pager.Incidents(), func(i testrig.Incident) bool { return alertName(i) != alert })
}

// alertName reads a key of the form dsfarm/<cluster>/<name>/<sets>.
func alertName(incident testrig.Incident) string { return strings.Split(incident.Key, "/")[2] }

// wantText fails unless text holds each of the parts.
func wantText(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from: %s", part, text)
		}
	}
}

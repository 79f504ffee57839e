package integration

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"unicode"

	"github.com/hashicorp/consul/api"

	"github.com/dsfarm/dsfarm/internal/store/status"
	"github.com/dsfarm/dsfarm/internal/testrig"
	"github.com/dsfarm/dsfarm/pkg/alerting"
)

// hook is a webhook that keeps what it is sent, in either format.
type hook struct {
	url string
	mu  sync.Mutex
	got []hookMessage
}

type hookMessage struct {
	alerting.Alert
	Text string
}

func startHook(t *testing.T) *hook {
	h := &hook{}
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var message hookMessage
		if body, err := io.ReadAll(r.Body); err == nil && json.Unmarshal(body, &message) == nil {
			h.mu.Lock()
			defer h.mu.Unlock()
			h.got = append(h.got, message)
		}
	}))
	t.Cleanup(server.Close)
	h.url = server.URL
	return h
}

func (h *hook) messages() []hookMessage {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Clone(h.got)
}

func (f *fleet) pagerDutySection(key string) string {
	return fmt.Sprintf("pagerduty: {routing_key_file: %q, url: %q}", f.file(key), f.pager.URL)
}

func TestOneLabelTypoUnderFiftySetsGivesSixIncidents(t *testing.T) {
	t.Parallel()
	const sets = 50
	f, each := newFleet(t).withPager(), startHook(t)
	f.config = f.file(fmt.Sprintf("alerts: {%s, webhook: {url_file: %q}}", f.pagerDutySection(testrig.RoutingKey), f.file(each.url)))
	f.label("role=web", "a")
	ids := names("set", sets)
	for _, id := range ids {
		f.apply(ds(id), spec(id, "role=web", "max_removals: 0"))
	}
	f.startFarm()
	testrig.Eventually(t, "every pod", func() bool { return len(f.Keys("intent/")) == sets })

	f.label("role=wbe", "a")
	heardOf := func(resolved bool) {
		t.Helper()
		testrig.Eventually(t, "the webhook to hear of each set", func() bool {
			keys := map[string]bool{}
			for _, m := range each.messages() {
				if m.Resolved == resolved {
					keys[m.Key] = true
				}
			}
			return len(keys) == sets
		})
	}
	heardOf(false)
	f.waitOpen(slices.Repeat([]string{"removals_held"}, 6)...)
	testrig.Eventually(t, "the group to list the rest", func() bool {
		record, _ := f.Get(f.Keys("dsfarm/alerts/removals_held/group/")[0])
		return strings.Contains(record, "45 more removals_held alerts") && strings.Contains(record, "triggered")
	})

	f.label("role=web", "a")
	heardOf(true)
	f.waitOpen()
	if got := f.pager.Incidents(); len(got) != 6 {
		t.Errorf("want six incidents, got %+v", got)
	}
}

func TestRoutedAndSilencedAlertsOutlastAFailoverAndAReload(t *testing.T) {
	t.Parallel()
	const edgeKey, newKey = "testroutingkey00000000000000edge", "testroutingkey000000000000000new"
	f := newFleet(t).withPager()
	configure := func(key string) {
		f.must(os.WriteFile(f.config, fmt.Appendf(nil, "alerts: {%s, routes: [{when: 'team=edge,datacenter=dc1', %s}]}",
			f.pagerDutySection(testrig.RoutingKey), f.pagerDutySection(key)), 0o600))
	}
	wantIncidents := func(want ...string) {
		t.Helper()
		testrig.EventuallyNil(t, fmt.Sprint("the incidents ", want), func() error {
			var got []string
			for _, i := range f.pager.Incidents() {
				got = append(got, fmt.Sprint(i.Key[strings.LastIndex(i.Key, "/")+1:], " ", i.RoutingKey[28:], " ", i.Open))
			}
			if !slices.Equal(got, want) {
				return fmt.Errorf("they are %v", got)
			}
			return nil
		})
	}
	command := func(args ...string) string {
		t.Helper()
		output, code := f.run(args...)
		if code != 0 {
			t.Fatalf("dsfarm %v exited with %d: %s", args, code, output)
		}
		return output
	}
	configure(edgeKey)
	one := f.startFarm("--name", "one")
	f.label("{}", "a")
	edge := spec("edge", "", "alerts: {labels: {team: edge}}")
	f.apply(ds("edge"), edge)
	f.apply(ds("quiet"), spec("quiet", ""))
	testrig.Eventually(t, "the last valid spec", func() bool { return f.Index("dsfarm/revisions/daemon_sets/edge/spec") > 0 })
	wantText(t, command("silence", "ds/quiet", "--for", "2h", "--reason", "moving house"), "+ silence: until 2", "Z (moving house)")
	f.Put("dsfarm/approvals/silence/daemon_sets/brief", "1h typed by hand")
	for _, id := range []string{"brief", "quiet"} {
		f.apply(ds(id), "nonsense")
		f.waitState(ds(id), status.Invalid)
	}
	f.apply(ds("edge"), "nonsense")
	wantIncidents("edge edge true")
	wantText(t, command("get", "alerts", "ds/quiet"), "open,silenced")
	wantText(t, command("get", "silences"), "ds/quiet", "moving house", "ds/brief", "typed by hand")

	two := f.startFarm("--name", "two")
	session := f.holder("dsfarm/leader")
	one.Signal(syscall.SIGKILL)
	one.Wait()
	f.destroySession(session)
	two.WaitForOutput("leading")
	f.Delete("daemon_sets/brief")
	f.waitGone("dsfarm/alerts/invalid_spec/daemon_sets/brief")

	f.must(os.WriteFile(f.config, []byte("alerts: {routes: 7}"), 0o600))
	two.Signal(syscall.SIGHUP)
	two.WaitForOutput("keeping the old one")
	f.Put("dsfarm/approvals/silence/daemon_sets/quiet", "1s")
	wantIncidents("edge edge true", "quiet 0001 true")
	f.waitGone("dsfarm/approvals/silence/daemon_sets/quiet")

	configure(newKey)
	two.Signal(syscall.SIGHUP)
	wantIncidents("edge edge true", "quiet 0001 true", "edge 0new true")
	command("silence", "all", "--for", "1h")
	f.apply(ds("edge"), spec("edge", ""))
	f.Delete("daemon_sets/quiet")
	wantIncidents("edge edge false", "quiet 0001 false", "edge 0new false")
}

func TestControlCharactersInASetsIDReachNoSender(t *testing.T) {
	t.Parallel()
	f, slack := newFleet(t), startHook(t)
	f.config = f.file(fmt.Sprintf("alerts: {webhook: {url_file: %q, format: slack}}", f.file(slack.url)))
	// Such a key cannot be part of a URL, so only a transaction writes it.
	put := &api.TxnOp{KV: &api.KVTxnOp{Verb: api.KVSet, Key: "daemon_sets/a\x1b[2J\nforged\u202e", Value: []byte(spec("a", ""))}}
	if ok, _, _, err := f.Client.Txn().Txn(api.TxnOps{put}, nil); !ok {
		t.Fatalf("the key was not written: %v", err)
	}
	f.startFarm()
	testrig.Eventually(t, "the message", func() bool { return len(slack.messages()) > 0 })
	text := slack.messages()[0].Text
	if strings.ContainsFunc(text, func(r rune) bool { return r != '\n' && !unicode.IsPrint(r) }) || strings.Contains(text, "\nforged") {
		t.Errorf("Slack got %q", text)
	}
}

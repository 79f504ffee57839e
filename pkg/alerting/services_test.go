package alerting

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
)

const (
	mainKey = "0f1e2d3c4b5a69788796a5b4c3d2e1f0"
	lowKey  = "aa11bb22cc33dd44ee55ff6677889900"
)

var contention = Alert{
	Key: "c1/contention/a/b", Name: "contention", Severity: Critical,
	Summary: "a and b\ncontend", Description: "Narrow one selector.", Source: "farm1", URL: "https://farm.example/a",
	Details:  map[string]string{"nodes": "web01"},
	StartsAt: time.Date(2025, 1, 2, 3, 4, 5, 0, time.UTC),
}

type request struct {
	*http.Request
	body []byte
}

// A receiver is a service that accepts everything.
type receiver struct {
	url      string
	requests chan request
}

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func newReceiver(t *testing.T) receiver {
	requests := make(chan request, 1)
	return receiver{requests: requests, url: serve(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		requests <- request{r, body}
		w.WriteHeader(http.StatusAccepted)
	})}
}

// deliver sends an alert, and decodes what arrived.
func deliver[Body any](t *testing.T, s Sender, r receiver, alert Alert) (Body, request) {
	t.Helper()
	if err := s.Send(t.Context(), alert); err != nil {
		t.Fatal(err)
	}
	got := <-r.requests
	if got.Method != http.MethodPost || got.Header.Get("Content-Type") != "application/json" {
		t.Errorf("got a %s of %s", got.Method, got.Header.Get("Content-Type"))
	}
	var body Body
	if err := json.Unmarshal(got.body, &body); err != nil {
		t.Fatal(err)
	}
	return body, got
}

func must(s Sender, err error) Sender {
	if err != nil {
		panic(err)
	}
	return s
}

func wantJSON(t *testing.T, got any, text string) {
	t.Helper()
	var want any
	if err := json.Unmarshal([]byte(text), &want); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func resolved(alert Alert) Alert {
	alert.Resolved = true
	return alert
}

func TestPagerDutyEvents(t *testing.T) {
	r := newReceiver(t)
	s := must(NewPagerDuty(PagerDutyConfig{RoutingKey: mainKey, URL: r.url}))
	got, _ := deliver[any](t, s, r, contention)
	wantJSON(t, got, `{"routing_key":"`+mainKey+`","event_action":"trigger","dedup_key":"c1/contention/a/b",
		"client":"dsfarm","client_url":"https://farm.example/a",
		"payload":{"summary":"a and b contend","source":"farm1","severity":"critical","class":"contention",
			"timestamp":"2025-01-02T03:04:05Z","custom_details":{"description":"Narrow one selector.","nodes":"web01"}}}`)
	got, _ = deliver[any](t, s, r, resolved(contention))
	wantJSON(t, got, `{"routing_key":"`+mainKey+`","event_action":"resolve","dedup_key":"c1/contention/a/b"}`)

	bare, _ := deliver[pagerDutyEvent](t, s, r, Alert{Key: "k", Name: "n", URL: "not a link"})
	if p := bare.Payload; p.Summary != "n" || p.Source != "dsfarm" || p.Severity != Critical || bare.ClientURL != "" {
		t.Errorf("a bare alert became %+v with %+v", bare, p)
	}
}

func TestPagerDutyResolvesWithTheKeyThatTriggered(t *testing.T) {
	r := newReceiver(t)
	for _, c := range []struct {
		severity  Severity
		low, want string
	}{{Critical, lowKey, mainKey}, {Warning, lowKey, lowKey}, {Warning, "", mainKey}} {
		s := must(NewPagerDuty(PagerDutyConfig{RoutingKey: mainKey, LowUrgencyRoutingKey: c.low, URL: r.url}))
		firing := Alert{Key: "k", Name: "n", Severity: c.severity}
		for _, alert := range []Alert{firing, resolved(firing)} {
			if got, _ := deliver[pagerDutyEvent](t, s, r, alert); got.RoutingKey != c.want {
				t.Errorf("%+v: the %s used %s", c, got.Action, got.RoutingKey)
			}
		}
	}
}

func hugeAlert(text string) Alert {
	long := strings.Repeat(text, 9000)
	alert := Alert{Key: long, Name: long, Summary: long, Description: long, Source: long, URL: "https://x/" + long, Details: map[string]string{}}
	for i := range 100 {
		alert.Details[fmt.Sprint(long[:300], i)] = long
	}
	return alert
}

func TestPagerDutyLimits(t *testing.T) {
	r := newReceiver(t)
	s := must(NewPagerDuty(PagerDutyConfig{RoutingKey: mainKey, URL: r.url}))
	for _, text := range []string{"😀", "<"} {
		alert := hugeAlert(text)
		first, sent := deliver[pagerDutyEvent](t, s, r, alert)
		if len(sent.body) > 512_000 || len(first.DedupKey) > 255 || len(first.Payload.Summary) > 1024 {
			t.Errorf("%s: body %d, key %d, summary %d", text, len(sent.body), len(first.DedupKey), len(first.Payload.Summary))
		}
		if strings.ContainsRune(fmt.Sprint(first.DedupKey, first.Payload), utf8.RuneError) {
			t.Errorf("%s: a character was cut in two", text)
		}
		same, _ := deliver[pagerDutyEvent](t, s, r, resolved(alert))
		alert.Key += "2"
		other, _ := deliver[pagerDutyEvent](t, s, r, alert)
		if same.DedupKey != first.DedupKey || other.DedupKey == first.DedupKey {
			t.Errorf("keys: trigger %s, its resolve %s, another alert %s", first.DedupKey, same.DedupKey, other.DedupKey)
		}
	}
}

func TestAlertmanagerLifeCycle(t *testing.T) {
	r := newReceiver(t)
	s := must(NewAlertmanager(AlertmanagerConfig{URL: r.url}))
	if repeater, ok := s.(Repeater); !ok || repeater.RepeatEvery() != time.Minute {
		t.Error("the sender does not ask for a repeat each minute")
	}
	before := time.Now()
	got, _ := deliver[[]map[string]any](t, s, r, contention)
	end, _ := time.Parse(time.RFC3339, fmt.Sprint(got[0]["endsAt"]))
	if end.Before(before.Add(24 * time.Hour)) {
		t.Errorf("a firing alert ends at %v", end)
	}
	delete(got[0], "endsAt")
	wantJSON(t, got[0], `{"labels":{"alertname":"contention","severity":"critical","key":"c1/contention/a/b"},
		"annotations":{"summary":"a and b contend","description":"Narrow one selector.","source":"farm1","nodes":"web01"},
		"startsAt":"2025-01-02T03:04:05Z","generatorURL":"https://farm.example/a"}`)

	// Another farm, whose clock differs, resolves it in other words.
	later := Alert{
		Key: contention.Key, Name: contention.Name, Severity: Critical, Resolved: true, Source: "farm2", Summary: "over",
		StartsAt: before.Add(time.Hour), Details: map[string]string{"summary": "1", "a b": "2", "a-b": "3", "9": "4"},
	}
	last, _ := deliver[[]alertmanagerAlert](t, s, r, later)
	if a := last[0]; a.EndsAt.After(time.Now()) || a.EndsAt.Before(a.StartsAt) || fmt.Sprint(a.Labels) != fmt.Sprint(got[0]["labels"]) {
		t.Errorf("this resolves nothing: %+v", a)
	}
	want := map[string]string{"summary": "over", "source": "farm2", "summary_": "1", "a_b": "2", "a_b_": "3", "_9": "4"}
	if diff := cmp.Diff(want, last[0].Annotations); diff != "" {
		t.Error(diff)
	}
}

func TestAlertmanagerURLs(t *testing.T) {
	r := newReceiver(t)
	base := strings.Replace(r.url, "//", "//ops:p%40ss@", 1)
	for suffix, want := range map[string]string{
		"": "/api/v2/alerts", "/#/alerts": "/api/v2/alerts", "/api/v2/alerts/": "/api/v2/alerts", "/am/": "/am/api/v2/alerts",
	} {
		_, got := deliver[any](t, must(NewAlertmanager(AlertmanagerConfig{URL: base + suffix})), r, contention)
		if user, password, _ := got.BasicAuth(); got.URL.Path != want || user != "ops" || password != "p@ss" {
			t.Errorf("%q: posted to %s as %s:%s", suffix, got.URL.Path, user, password)
		}
	}
}

func TestAlertmanagerNames(t *testing.T) {
	name := func(url string) string { return must(NewAlertmanager(AlertmanagerConfig{URL: url})).Name() }
	// Callers store deliveries under the name, so it may not change between versions.
	if got := name("http://127.0.0.1:9093/"); got != "alertmanager-127.0.0.1-9093-34e8e6c0" {
		t.Errorf("got %s", got)
	}
	if name("http://u:old@am") != name("http://u:new@am") {
		t.Error("a new password changes the name")
	}
	if name("http://am/a") == name("http://am/b") || name("http://am") == name("https://am") {
		t.Error("two URLs share a name")
	}
}

func TestJSONWebhook(t *testing.T) {
	r := newReceiver(t)
	got, _ := deliver[any](t, must(NewWebhook(WebhookConfig{URL: r.url})), r, resolved(contention))
	wantJSON(t, got, `{"key":"c1/contention/a/b","name":"contention","severity":"critical","summary":"a and b contend",
		"description":"Narrow one selector.","source":"farm1","url":"https://farm.example/a","details":{"nodes":"web01"},
		"starts_at":"2025-01-02T03:04:05Z","resolved":true}`)
}

func TestSlackTextStaysText(t *testing.T) {
	r := newReceiver(t)
	s := must(NewWebhook(WebhookConfig{URL: r.url, Format: FormatSlack}))
	alert := contention
	alert.Summary = `<!channel> & "you"`
	got, _ := deliver[any](t, s, r, alert)
	wantJSON(t, got, `{"mrkdwn":false,
		"text":"[CRITICAL] contention: &lt;!channel&gt; &amp; \"you\"\nhttps://farm.example/a\nNarrow one selector.\nnodes: web01"}`)
	got, _ = deliver[any](t, s, r, resolved(contention))
	wantJSON(t, got, `{"mrkdwn":false,"text":"[RESOLVED] contention: a and b contend\nhttps://farm.example/a"}`)
	long, _ := deliver[slackMessage](t, s, r, hugeAlert("&"))
	if len(long.Text) > 40_000 || !strings.HasSuffix(long.Text, "&amp;…") {
		t.Errorf("%d bytes, ending %q", len(long.Text), long.Text[len(long.Text)-12:])
	}
}

package testrig

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
)

func event(action, routingKey string) string {
	return fmt.Sprintf(`{"routing_key": %q, "event_action": %q, "dedup_key": "k",
		"payload": {"summary": "sum", "source": "src", "severity": "critical", "custom_details": {"a": "b"}}}`, routingKey, action)
}

// post returns the status of the answer, or 0 if there was none.
func post(p *Pager, body string) int {
	resp, err := http.Post(p.URL, "application/json", strings.NewReader(body))
	if err != nil {
		return 0
	}
	defer resp.Body.Close()
	return resp.StatusCode
}

func TestPagerFollowsAnIncidentsLifeCycle(t *testing.T) {
	p := StartPager(t)
	for i, step := range []struct {
		action, key string
		all, open   int
	}{
		{"resolve", RoutingKey, 0, 0},
		{"trigger", RoutingKey, 1, 1},
		{"trigger", RoutingKey, 1, 1},
		{"resolve", LowUrgencyRoutingKey, 1, 1},
		{"resolve", RoutingKey, 1, 0},
		{"trigger", RoutingKey, 2, 1},
	} {
		if code := post(p, event(step.action, step.key)); code != http.StatusAccepted || len(p.Incidents()) != step.all || len(p.Open()) != step.open {
			t.Fatalf("step %d %+v: status %d, incidents %+v", i, step, code, p.Incidents())
		}
	}
	if got := p.Incidents()[0]; got.Key != "k" || got.Summary != "sum" || got.Severity != "critical" || got.Details["a"] != "b" || got.Triggers != 2 {
		t.Errorf("incident = %+v", got)
	}
}

func TestPagerRefusesInvalidEvents(t *testing.T) {
	for _, edit := range [][2]string{
		{RoutingKey, "short"},
		{"trigger", "page"},
		{`"k"`, `"` + strings.Repeat("k", maxDedupKey+1) + `"`},
		{`"sum"`, `"` + strings.Repeat("s", maxSummary+1) + `"`},
		{`"b"`, `"` + strings.Repeat("b", maxEventBytes) + `"`},
		{"src", ""},
		{"critical", "dire"},
		{"}}}", ""},
	} {
		spy := &spyTB{TB: t}
		p := StartPager(spy)
		code := post(p, strings.Replace(event("trigger", RoutingKey), edit[0], edit[1], 1))
		if code != http.StatusBadRequest || !spy.Failed() || len(p.Incidents()) != 0 {
			t.Errorf("changing %s: status %d, test failed: %t", edit[0], code, spy.Failed())
		}
	}
}

func TestAFailingPagerRecordsNothing(t *testing.T) {
	p, trigger := StartPager(t), event("trigger", RoutingKey)
	p.Hang()
	hung := make(chan int)
	go func() { hung <- post(p, trigger) }()
	Eventually(t, "the request to hang", func() bool { return p.Requests() == 1 })
	p.Throttle()
	if dropped, throttled := <-hung, post(p, trigger); dropped != 0 || throttled != http.StatusTooManyRequests || len(p.Incidents()) != 0 {
		t.Errorf("statuses %d and %d, incidents %+v", dropped, throttled, p.Incidents())
	}
	p.Recover()
	if code := post(p, trigger); code != http.StatusAccepted {
		t.Errorf("after recovery: status %d", code)
	}
}

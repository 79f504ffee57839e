package metrics

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func scrape(r *Registry) string {
	w := httptest.NewRecorder()
	r.Handler().ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	return w.Body.String()
}

func wantLines(t *testing.T, r *Registry, lines ...string) {
	t.Helper()
	page := scrape(r)
	for _, line := range lines {
		if !strings.Contains("\n"+page, "\n"+line+"\n") {
			t.Fatalf("no line %q in:\n%s", line, page)
		}
	}
}

func TestSeriesAreFoundByNameAndLabels(t *testing.T) {
	r := New()
	kind, set := Label{"kind", "ds"}, Label{"set", "logs"}
	r.Counter("writes_total", "Writes.", kind, set).Inc(2)
	r.Counter("writes_total", "Other help.", set, kind).Inc(3)
	r.Gauge("pods", "Pods.", Label{"set", "a\"\n\xff"}).Update(7)
	wantLines(t, r,
		"# HELP dsfarm_writes_total Writes.",
		"# TYPE dsfarm_writes_total counter",
		`dsfarm_writes_total{kind="ds",set="logs"} 5`,
		"# TYPE dsfarm_pods gauge",
		`dsfarm_pods{set="a\"\n`+"\uFFFD"+`"} 7`,
		"# TYPE go_goroutines gauge",
	)
}

func TestATimersSumOutlastsItsSample(t *testing.T) {
	r := New()
	var wg sync.WaitGroup
	for range 4 {
		wg.Go(func() {
			for range 1000 {
				r.Timer("pass_seconds", "Passes.").Update(500 * time.Millisecond)
			}
			scrape(r)
		})
	}
	wg.Wait()
	wantLines(t, r, "dsfarm_pass_seconds_count 4000", "dsfarm_pass_seconds_sum 2000", `dsfarm_pass_seconds{quantile="0.99"} 0.5`)
	if got := r.Timer("pass_seconds", "Passes.").Snapshot().Count(); got != 4000 {
		t.Errorf("the snapshot counts %d", got)
	}
}

func TestForgetDropsOnlySeriesWithAllTheLabels(t *testing.T) {
	r := New()
	ds, logs := Label{"kind", "ds"}, Label{"set", "logs"}
	r.Gauge("pods", "Pods.", ds, logs, Label{"reason", "running"}).Update(1)
	r.Timer("pass_seconds", "Passes.", ds, logs).Update(time.Second)
	r.Gauge("pods", "Pods.", Label{"kind", "rc"}, logs, Label{"reason", "running"}).Update(2)
	r.Forget()
	r.Forget(logs, ds)
	wantLines(t, r, `dsfarm_pods{kind="rc",reason="running",set="logs"} 2`)
	if page := scrape(r); strings.Contains(page, `kind="ds"`) {
		t.Errorf("a forgotten series is served:\n%s", page)
	}
}

package testrig

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"time"
	"unicode/utf8"
)

// Routing keys of the form that PagerDuty demands. A Pager takes any such key.
const (
	RoutingKey           = "testroutingkey000000000000000001"
	LowUrgencyRoutingKey = "testroutingkey000000000000000002"
)

// PagerDuty's documented limits.
const (
	enqueuePath      = "/v2/enqueue"
	maxEventBytes    = 512_000
	routingKeyLength = 32
	maxDedupKey      = 255
	maxSummary       = 1024
)

// Pager stands in for PagerDuty's Events API v2. An event that PagerDuty would
// refuse gets a 400 and fails the test. It is safe for concurrent use.
type Pager struct {
	// URL is the whole address to post events to.
	URL string

	t testing.TB

	mu        sync.Mutex
	incidents []Incident
	requests  int
	failWith  int           // an HTTP status, or 0
	hanging   chan struct{} // non-nil while requests hang; closed to drop them
}

// Incident is what someone was paged for. Its text is that of the trigger that opened it.
type Incident struct {
	Key        string // the dedup key
	RoutingKey string
	Summary    string
	Severity   string
	Details    map[string]any
	Open       bool
	Triggers   int // the one that opened it, and those that came while it was open
}

// StartPager starts a pager with no incidents.
func StartPager(t testing.TB) *Pager {
	p := &Pager{t: t}
	server := httptest.NewServer(http.HandlerFunc(p.serve))
	t.Cleanup(func() {
		p.Recover() // Close waits for hanging requests.
		server.Close()
	})
	p.URL = server.URL + enqueuePath
	return p
}

// Incidents returns every incident, open or resolved, oldest first.
func (p *Pager) Incidents() []Incident {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.incidents)
}

// Open returns the incidents that are not resolved, oldest first.
func (p *Pager) Open() []Incident {
	return slices.DeleteFunc(p.Incidents(), func(i Incident) bool { return !i.Open })
}

// Requests counts the requests received, accepted or not.
func (p *Pager) Requests() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.requests
}

// Hang leaves requests unanswered. At the next change of behaviour they are dropped, unrecorded.
func (p *Pager) Hang() { p.behave(0, make(chan struct{})) }

// Throttle answers 429.
func (p *Pager) Throttle() { p.Fail(http.StatusTooManyRequests) }

// Fail answers with an HTTP status.
func (p *Pager) Fail(status int) { p.behave(status, nil) }

// Recover accepts events again.
func (p *Pager) Recover() { p.behave(0, nil) }

func (p *Pager) behave(failWith int, hanging chan struct{}) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.hanging != nil {
		close(p.hanging)
	}
	p.failWith, p.hanging = failWith, hanging
}

func (p *Pager) serve(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(io.LimitReader(r.Body, maxEventBytes+1))
	if err != nil {
		hangUp()
	}
	p.mu.Lock()
	p.requests++
	failWith, hanging := p.failWith, p.hanging
	p.mu.Unlock()

	if hanging != nil {
		select {
		case <-hanging:
		case <-r.Context().Done():
		}
		hangUp()
	}
	if failWith != 0 {
		http.Error(w, http.StatusText(failWith), failWith)
		return
	}
	event, err := parseEvent(r, body)
	if err != nil {
		p.t.Errorf("the pager got an invalid event: %v: %.500q", err, body)
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	key := p.apply(event)
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(http.StatusAccepted)
	_ = json.NewEncoder(w).Encode(map[string]string{"status": "success", "dedup_key": key})
}

// apply takes in an event, and returns its dedup key.
func (p *Pager) apply(e pagerEvent) string {
	p.mu.Lock()
	defer p.mu.Unlock()
	if e.DedupKey == "" {
		e.DedupKey = fmt.Sprintf("generated-%d", len(p.incidents))
	}
	open := slices.IndexFunc(p.incidents, func(i Incident) bool {
		return i.Open && i.Key == e.DedupKey && i.RoutingKey == e.RoutingKey
	})
	switch {
	case e.Action == "trigger" && open >= 0:
		p.incidents[open].Triggers++
	case e.Action == "trigger":
		p.incidents = append(p.incidents, Incident{
			Key: e.DedupKey, RoutingKey: e.RoutingKey, Open: true, Triggers: 1,
			Summary: e.Payload.Summary, Severity: e.Payload.Severity, Details: e.Payload.Details,
		})
	case e.Action == "resolve" && open >= 0:
		p.incidents[open].Open = false
	}
	return e.DedupKey
}

type pagerEvent struct {
	RoutingKey string `json:"routing_key"`
	Action     string `json:"event_action"`
	DedupKey   string `json:"dedup_key"`
	Payload    struct {
		Summary   string         `json:"summary"`
		Source    string         `json:"source"`
		Severity  string         `json:"severity"`
		Timestamp time.Time      `json:"timestamp"`
		Details   map[string]any `json:"custom_details"`
	} `json:"payload"`
}

func parseEvent(r *http.Request, body []byte) (pagerEvent, error) {
	var e pagerEvent
	if r.Method != http.MethodPost || r.URL.Path != enqueuePath {
		return e, fmt.Errorf("%s %s is not POST %s", r.Method, r.URL.Path, enqueuePath)
	}
	if len(body) > maxEventBytes {
		return e, fmt.Errorf("the body is over %d bytes", maxEventBytes)
	}
	if err := json.Unmarshal(body, &e); err != nil {
		return e, err
	}
	return e, e.validate()
}

func (e pagerEvent) validate() error {
	switch {
	case len(e.RoutingKey) != routingKeyLength:
		return fmt.Errorf("routing_key must have %d characters", routingKeyLength)
	case utf8.RuneCountInString(e.DedupKey) > maxDedupKey:
		return fmt.Errorf("dedup_key is over %d characters", maxDedupKey)
	case e.Action == "resolve" || e.Action == "acknowledge":
		if e.DedupKey == "" {
			return errors.New("dedup_key is missing")
		}
	case e.Action != "trigger":
		return fmt.Errorf("event_action %q is unknown", e.Action)
	case e.Payload.Summary == "" || utf8.RuneCountInString(e.Payload.Summary) > maxSummary:
		return fmt.Errorf("summary must have 1 to %d characters", maxSummary)
	case e.Payload.Source == "":
		return errors.New("source is missing")
	case !slices.Contains([]string{"critical", "error", "warning", "info"}, e.Payload.Severity):
		return fmt.Errorf("severity %q is unknown", e.Payload.Severity)
	}
	return nil
}

package alerting

import (
	"cmp"
	"errors"
	"regexp"
	"time"

	"github.com/dsfarm/dsfarm/pkg/labels"
)

// PagerDutyConfig configures a sender for PagerDuty's Events API v2.
type PagerDutyConfig struct {
	RoutingKey           string        // the service's integration key; required
	LowUrgencyRoutingKey string        // takes the warnings, if set
	URL                  string        // default https://events.pagerduty.com/v2/enqueue
	Timeout              time.Duration // of one attempt; default 10 seconds
}

const pagerDutyURL = "https://events.pagerduty.com/v2/enqueue"

var routingKeyForm = regexp.MustCompile(`^[A-Za-z0-9_-]+$`)

func isRoutingKey(text string) bool { return len(text) <= 255 && routingKeyForm.MatchString(text) }

// NewPagerDuty returns a sender named "pagerduty". An alert's Key is its dedup key.
func NewPagerDuty(config PagerDutyConfig) (Sender, error) {
	const advice = "give the 32 letters and digits of an Events API v2 integration key, and nothing else"
	if !isRoutingKey(config.RoutingKey) {
		return nil, errors.New("the routing key is empty or malformed: " + advice)
	}
	if config.LowUrgencyRoutingKey != "" && !isRoutingKey(config.LowUrgencyRoutingKey) {
		return nil, errors.New("the low-urgency routing key is malformed: " + advice)
	}
	u, err := parseServiceURL(cmp.Or(config.URL, pagerDutyURL))
	if err != nil {
		return nil, err
	}
	d := destination{name: "pagerduty", url: u, timeout: config.Timeout, check: "the routing key and the URL"}
	d.secrets.add(config.RoutingKey, config.LowUrgencyRoutingKey)
	s, err := newSender(d, config.event)
	if err != nil {
		return nil, err
	}
	return s, nil
}

type pagerDutyEvent struct {
	RoutingKey string            `json:"routing_key"`
	Action     string            `json:"event_action"`
	DedupKey   string            `json:"dedup_key"`
	Payload    *pagerDutyPayload `json:"payload,omitempty"`
	Client     string            `json:"client,omitempty"`
	ClientURL  string            `json:"client_url,omitempty"`
	Links      []pagerDutyLink   `json:"links,omitempty"`
}

type pagerDutyLink struct {
	Href string `json:"href"`
	Text string `json:"text"`
}

type pagerDutyPayload struct {
	Summary   string            `json:"summary"`
	Source    string            `json:"source"`
	Severity  Severity          `json:"severity"`
	Class     string            `json:"class"`
	Timestamp time.Time         `json:"timestamp,omitzero"`
	Details   map[string]string `json:"custom_details,omitempty"`
}

func (c PagerDutyConfig) event(alert Alert) pagerDutyEvent {
	event := pagerDutyEvent{RoutingKey: c.RoutingKey, Action: "resolve", DedupKey: alert.Key}
	// PagerDuty drops a resolve whose routing key differs from its trigger's, so only Severity may choose the key.
	if alert.Severity == Warning {
		event.RoutingKey = cmp.Or(c.LowUrgencyRoutingKey, c.RoutingKey)
	}
	if alert.Resolved {
		return event
	}
	details := map[string]string{}
	if alert.Description != "" {
		details["description"] = alert.Description
	}
	if len(alert.Remedies) > 0 {
		details["remedies"] = alert.remedyText("")
	}
	if len(alert.Labels) > 0 {
		details["labels"] = labels.Set(alert.Labels).String()
	}
	if alert.RunbookURL != "" {
		event.Links = []pagerDutyLink{{Href: alert.RunbookURL, Text: "Runbook"}}
	}
	addDetails(details, alert, func(name string) string { return name })
	event.Action, event.Client, event.ClientURL = "trigger", "dsfarm", alert.URL
	event.Payload = &pagerDutyPayload{
		Summary:   alert.Summary,
		Source:    alert.Source,
		Severity:  alert.Severity,
		Class:     alert.Name,
		Timestamp: alert.StartsAt.UTC().Truncate(time.Millisecond),
		Details:   details,
	}
	return event
}

package alerting

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"time"
)

// AlertmanagerConfig configures a sender for one Prometheus Alertmanager.
// Make one for each member of a cluster: they must not be reached through a load balancer.
type AlertmanagerConfig struct {
	URL     string        // such as http://127.0.0.1:9093; may hold a path prefix and user:password@
	Timeout time.Duration // of one attempt; default 10 seconds
}

const (
	alertmanagerPath = "/api/v2/alerts"
	// Alertmanager resolves an alert when its end passes. A distant end keeps a dead sender from resolving anything.
	alertmanagerLifetime = 24 * time.Hour
	// Alertmanager takes an end that is in its future, however slightly, to mean that the alert still fires,
	// and keeps the distant one. So a resolve is dated back by more than our idea of its clock can be wrong.
	resolveBackdating = 5 * time.Second
	// clockTolerance allows for the Date header, which counts whole seconds.
	clockTolerance = 2 * time.Second
)

var notInName = regexp.MustCompile(`[^A-Za-z0-9_]`)

// NewAlertmanager returns a sender that is also a [Repeater]. Its name is made from the URL, less the password.
// An alert's labels are alertname, severity, key and its own Labels; all that can change goes in annotations.
// Its start and end follow Alertmanager's clock, so the two clocks need not agree.
func NewAlertmanager(config AlertmanagerConfig) (Sender, error) {
	u, err := parseServiceURL(config.URL)
	if err != nil {
		return nil, err
	}
	base := strings.TrimRight(u.Path, "/")
	if strings.HasSuffix(base, "/api/v1/alerts") {
		return nil, errors.New("the URL names API v1, which is gone: remove /api/v1/alerts")
	}
	u.Path = strings.TrimSuffix(base, alertmanagerPath) + alertmanagerPath

	sum := sha256.Sum256(fmt.Appendf(nil, "%s://%s@%s%s?%s", u.Scheme, u.User.Username(), u.Host, u.Path, u.RawQuery))
	host := strings.Trim(strings.NewReplacer(":", "-", "[", "", "]", "", "%", "-").Replace(u.Host), "-")
	name := fmt.Sprintf("alertmanager-%s-%x", host, sum[:4])
	poster := &alertmanagerPoster{
		destination: destination{name: name, url: u, timeout: config.Timeout, check: "the URL, and the password in it if one is needed"},
	}
	s, err := poster.sender(poster.send)
	if err != nil {
		return nil, err
	}
	return &alertmanager{s}, nil
}

type alertmanager struct{ *sender }

// RepeatEvery is short because Alertmanager loses its alerts when it restarts.
func (*alertmanager) RepeatEvery() time.Duration { return time.Minute }

// alertmanagerPoster dates alerts by Alertmanager's clock, which it learns from each reply.
type alertmanagerPoster struct {
	destination
	// ahead is how far that clock is ahead of ours, as a time.Duration.
	ahead atomic.Int64
}

func (p *alertmanagerPoster) now() time.Time { return time.Now().Add(time.Duration(p.ahead.Load())) }

// send posts the alert a second time if the reply shows that the first had wrong dates.
func (p *alertmanagerPoster) send(ctx context.Context, alert Alert) error {
	sent := p.now()
	date, err := p.post(ctx, []alertmanagerAlert{forAlertmanager(alert, sent)})
	if err != nil || date.IsZero() || date.Sub(sent).Abs() <= clockTolerance {
		return err
	}
	p.ahead.Store(int64(time.Until(date)))
	_, err = p.post(ctx, []alertmanagerAlert{forAlertmanager(alert, p.now())})
	return err
}

type alertmanagerAlert struct {
	Labels       map[string]string `json:"labels"`
	Annotations  map[string]string `json:"annotations"`
	StartsAt     time.Time         `json:"startsAt"`
	EndsAt       time.Time         `json:"endsAt"`
	GeneratorURL string            `json:"generatorURL,omitempty"`
}

// forAlertmanager takes the time by Alertmanager's clock, give or take clockTolerance.
func forAlertmanager(alert Alert, now time.Time) alertmanagerAlert {
	latestStart, end := now, now.Add(alertmanagerLifetime)
	if alert.Resolved {
		end = now.Add(-resolveBackdating)
		latestStart = end
	}
	// The start may come from another host's clock, and an end before the start is refused.
	start := alert.StartsAt
	if start.IsZero() || start.After(latestStart) {
		start = latestStart
	}
	annotations := map[string]string{"summary": alert.Summary, "source": alert.Source}
	if alert.Description != "" {
		annotations["description"] = alert.Description
	}
	if len(alert.Remedies) > 0 {
		annotations["remedies"] = alert.remedyText("")
	}
	if alert.RunbookURL != "" {
		annotations["runbook_url"] = alert.RunbookURL
	}
	addDetails(annotations, alert, annotationName)
	labels := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(alert.Labels)) {
		labels[annotationName(name)] = alert.Labels[name]
	}
	labels["alertname"], labels["severity"], labels["key"] = alert.Name, string(alert.Severity), alert.Key
	return alertmanagerAlert{
		Labels:       labels,
		Annotations:  annotations,
		StartsAt:     start.UTC(),
		EndsAt:       end.UTC(),
		GeneratorURL: alert.URL,
	}
}

// annotationName keeps to the names that every Alertmanager accepts. One other name would cost the whole alert.
func annotationName(name string) string {
	name = notInName.ReplaceAllString(name, "_")
	if name == "" || name[0] <= '9' {
		return "_" + name
	}
	return name
}

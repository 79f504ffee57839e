// Package alerting delivers alerts to PagerDuty, Prometheus Alertmanager and webhooks.
//
// A [Sender] makes one attempt and remembers no alert. Its caller stores alerts, retries as a [SendError]
// advises, and sends firing alerts again to a [Repeater]. Routing keys, webhook addresses and URL passwords
// appear neither in an error nor in a printed Sender.
package alerting

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/dsfarm/dsfarm/internal/base/words"
)

// Severity says how soon a person must act.
type Severity string

// The severities. A sender treats any other value as Critical.
const (
	Critical Severity = "critical" // wake someone
	Warning  Severity = "warning"  // can wait for working hours
)

// Alert is one problem, firing or resolved. Key, Name, Severity and Labels must stay the same over its life;
// the rest may change. A sender cuts text that is too long for its service.
type Alert struct {
	Key         string            `json:"key"`  // the stable identity; required
	Name        string            `json:"name"` // the kind of problem, such as "contention"; required
	Severity    Severity          `json:"severity"`
	Summary     string            `json:"summary"`               // one line
	Description string            `json:"description,omitempty"` // what happened and what to do
	Source      string            `json:"source,omitempty"`      // what raised it
	URL         string            `json:"url,omitempty"`         // an http or https page about it
	Details     map[string]string `json:"details,omitempty"`
	Remedies    []Remedy          `json:"remedies,omitempty"` // the safest first
	StartsAt    time.Time         `json:"starts_at,omitzero"`
	Resolved    bool              `json:"resolved"`
	// Labels say whose the alert is. Alertmanager gets them as labels, and the others as text.
	Labels map[string]string `json:"labels,omitempty"`
	// RunbookURL is an http or https page that says what to do.
	RunbookURL string `json:"runbook_url,omitempty"`
}

// Sender delivers alerts to one destination. This package's senders are safe for concurrent use.
type Sender interface {
	// Name identifies the destination across restarts, and holds no secret.
	Name() string
	// Send makes one attempt, bounded by a timeout. This package's senders fail with a *SendError.
	Send(context.Context, Alert) error
}

// Repeater is a [Sender] whose service forgets firing alerts unless they are sent again.
type Repeater interface {
	// RepeatEvery is how often to send each firing alert.
	RepeatEvery() time.Duration
}

// SendError is a failed attempt. It wraps the context's error if that ended the attempt.
type SendError struct {
	Permanent  bool          // the same attempt will fail again until someone changes the configuration
	RetryAfter time.Duration // the wait that the service asked for, at most an hour; 0 if it named none
	StatusCode int           // of the HTTP reply; 0 if there was none
	Err        error         // the cause, with secrets removed
}

func (e *SendError) Error() string {
	if e.Err == nil {
		return "the alert was not delivered"
	}
	return e.Err.Error()
}

// Unwrap returns the cause.
func (e *SendError) Unwrap() error { return e.Err }

// Limits in bytes, which also keeps within a limit in characters. The first two are PagerDuty's. JSON can
// spend six bytes on one, and six times the sum of them all is still under PagerDuty's 512 KB for an event.
const (
	maxKey         = 255
	maxSummary     = 1024
	maxName        = 255
	maxDescription = 8192
	maxURL         = 2048
	maxDetails     = 32
	maxDetailName  = 64
	maxDetailValue = 2048
	maxLabelValue  = 256
)

// fitted returns a copy that every service accepts, with control characters spelt out in all but its Key.
func (a Alert) fitted() Alert {
	a.Key = shorten(a.Key, maxKey)
	a.Name = cut(words.Safe(a.Name), maxName)
	if a.Severity != Warning {
		a.Severity = Critical
	}
	a.Summary = cut(words.Safe(strings.Join(strings.Fields(a.Summary), " ")), maxSummary)
	if a.Summary == "" {
		a.Summary = a.Name
	}
	a.Description = cut(words.SafeLines(a.Description), maxDescription)
	a.Remedies = fitRemedies(a.Remedies)
	a.Source = cut(words.Safe(strings.TrimSpace(a.Source)), maxName)
	if a.Source == "" {
		a.Source = "dsfarm"
	}
	a.URL, a.RunbookURL = fittedLink(a.URL), fittedLink(a.RunbookURL)
	a.Details, a.Labels = fittedMap(a.Details, maxDetailValue), fittedMap(a.Labels, maxLabelValue)
	return a
}

// fittedLink drops a bad link, which must not cost the whole alert. Half a link leads nowhere.
func fittedLink(link string) string {
	if _, err := parseURL(link); err != nil || len(link) > maxURL || words.Safe(link) != link {
		return ""
	}
	return link
}

func fittedMap(fields map[string]string, maxValue int) map[string]string {
	names := slices.Sorted(maps.Keys(fields))
	fitted := map[string]string{}
	for _, name := range names[:min(len(names), maxDetails)] {
		fitted[shorten(words.Safe(name), maxDetailName)] = cut(words.SafeLines(fields[name]), maxValue)
	}
	return fitted
}

// cut returns valid UTF-8 of at most limit bytes, ending in an ellipsis if text was longer.
func cut(text string, limit int) string {
	text = strings.ToValidUTF8(text, "\uFFFD")
	if len(text) <= limit {
		return text
	}
	end := limit - len("…")
	for !utf8.RuneStart(text[end]) {
		end--
	}
	return text[:end] + "…"
}

// shorten is cut for identities: different texts stay different.
func shorten(text string, limit int) string {
	if len(text) <= limit && utf8.ValidString(text) {
		return text
	}
	sum := sha256.Sum256([]byte(text))
	suffix := fmt.Sprintf("-%x", sum[:16])
	return strings.TrimSuffix(cut(text, limit-len(suffix)), "…") + suffix
}

// addDetails copies an alert's details into fields, each under a name that is not yet taken there.
func addDetails(fields map[string]string, alert Alert, rename func(string) string) {
	for _, name := range slices.Sorted(maps.Keys(alert.Details)) {
		free := rename(name)
		for _, taken := fields[free]; taken; _, taken = fields[free] {
			free += "_"
		}
		fields[free] = alert.Details[name]
	}
}

package alerting

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/dsfarm/dsfarm/pkg/labels"
)

// WebhookFormat is the shape of a webhook's body.
type WebhookFormat string

// The formats.
const (
	FormatJSON  WebhookFormat = "json"  // the Alert itself
	FormatSlack WebhookFormat = "slack" // a message for a Slack incoming webhook
)

// WebhookConfig configures a sender that posts each alert to a URL.
type WebhookConfig struct {
	URL     string        // required; all of it is treated as a secret
	Format  WebhookFormat // default FormatJSON
	Timeout time.Duration // of one attempt; default 10 seconds
}

// NewWebhook returns a sender named "webhook". Any 2xx reply counts as delivery.
func NewWebhook(config WebhookConfig) (Sender, error) {
	u, err := parseURL(config.URL)
	if err != nil {
		return nil, err
	}
	d := destination{name: "webhook", url: u, timeout: config.Timeout, check: "the webhook's URL and format"}
	d.secrets.add(u.Host, u.Path, u.EscapedPath())
	var s *sender
	switch config.Format {
	case FormatJSON, "":
		s, err = newSender(d, func(alert Alert) Alert { return alert })
	case FormatSlack:
		s, err = newSender(d, forSlack)
	default:
		err = fmt.Errorf("the format is unknown: use %s or %s", FormatJSON, FormatSlack)
	}
	if err != nil {
		return nil, err
	}
	return s, nil
}

type slackMessage struct {
	Text string `json:"text"`
	// Always false: *, _ and ~ have no escape, and they are common in selectors and commands.
	Markdown bool `json:"mrkdwn"`
}

const maxSlackText = 40_000

// Unescaped, <!channel> in a label or a set's name would be a live mention.
var slackEscaper = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")

func forSlack(alert Alert) slackMessage {
	state := string(alert.Severity)
	if alert.Resolved {
		state = "resolved"
	}
	lines := []string{fmt.Sprintf("[%s] %s: %s", strings.ToUpper(state), alert.Name, alert.Summary), alert.URL}
	if !alert.Resolved {
		lines = append(lines, alert.Description, alert.remedyText("```"))
		for _, name := range slices.Sorted(maps.Keys(alert.Details)) {
			lines = append(lines, name+": "+alert.Details[name])
		}
		if len(alert.Labels) > 0 {
			lines = append(lines, "labels: "+labels.Set(alert.Labels).String())
		}
		if alert.RunbookURL != "" {
			lines = append(lines, "runbook: "+alert.RunbookURL)
		}
	}
	lines = slices.DeleteFunc(lines, func(line string) bool { return line == "" })
	text := cut(slackEscaper.Replace(strings.Join(lines, "\n")), maxSlackText)
	if last := strings.LastIndex(text, "&"); last > strings.LastIndex(text, ";") {
		text = text[:last] + "…" // the cut fell inside an escape
	}
	return slackMessage{Text: text}
}

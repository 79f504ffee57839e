package farmconfig

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
	"time"

	"gopkg.in/yaml.v3"

	"github.com/dsfarm/dsfarm/internal/spec/document"
	"github.com/dsfarm/dsfarm/internal/store/alertbook"
	"github.com/dsfarm/dsfarm/pkg/alerting"
)

// sections maps each section under alerts to the field that it cannot do without.
var sections = map[string]string{
	"pagerduty":    "routing_key_file",
	"alertmanager": "urls",
	"webhook":      "url_file",
}

// Sender is one place that alerts go to.
type Sender struct {
	alerting.Sender
	To alertbook.Destination
	// Gap is the least time between two messages.
	Gap time.Duration
}

// Name tells the sender from the file's others.
func (s Sender) Name() string { return s.To.Name }

// slackGap is Slack's limit. It may drop a faster message unseen.
const slackGap = time.Second

// identified returns a sender whose ID is a digest of all that decides where its alerts arrive.
func identified(sender alerting.Sender, address ...string) Sender {
	sum := sha256.Sum256(fmt.Appendf(nil, "%s %q", sender.Name(), address))
	return Sender{Sender: sender, To: alertbook.Destination{ID: alertbook.DestinationID(hex.EncodeToString(sum[:6])), Name: sender.Name()}}
}

// senders reads a map that has senders' sections beside the fields in table.
func (dir secretDir) senders(node *yaml.Node, table document.Table) (all []Sender, err error) {
	for name, read := range map[string]func(*yaml.Node) ([]Sender, error){
		"pagerduty": dir.pagerDuty, "alertmanager": alertmanagers, "webhook": dir.webhook,
	} {
		table[name] = func(section *yaml.Node) error {
			more, err := read(section)
			all = append(all, more...)
			return err
		}
	}
	if err := fields(node, table); err != nil {
		return nil, err
	}
	// Fields passes over a null, but a section that lost its lines must not quietly stop the paging.
	for name, section := range document.Pairs(node) {
		if _, isSender := sections[name.Value]; isSender && document.IsNull(section) {
			return nil, document.InField(name.Value, name, incomplete(name.Value))
		}
	}
	return all, nil
}

func incomplete(section string) error {
	return fmt.Errorf("the section has no %s; add it, or remove the section", sections[section])
}

// sectionFields reads a sender's section. A field that is there needs a value: a template with an
// unset variable would otherwise send alerts to the default URL, or warnings to the main key.
func sectionFields(section *yaml.Node, table document.Table) error {
	if err := fields(section, table); err != nil {
		return err
	}
	for name, value := range document.Pairs(section) {
		if document.IsNull(value) {
			return document.InField(name.Value, name, errNoValue)
		}
	}
	return nil
}

var errNoValue = errors.New("the field has no value; give it one, or remove it")

func trimmed(node *yaml.Node) (string, error) {
	text, err := document.String(node)
	text = strings.TrimSpace(text)
	if err == nil && text == "" {
		return "", errNoValue
	}
	return text, err
}

func (dir secretDir) pagerDuty(section *yaml.Node) ([]Sender, error) {
	var config alerting.PagerDutyConfig
	err := sectionFields(section, document.Table{
		"routing_key_file":             document.Into(&config.RoutingKey, dir.secret),
		"low_urgency_routing_key_file": document.Into(&config.LowUrgencyRoutingKey, dir.secret),
		"url":                          document.Into(&config.URL, trimmed),
	})
	if err != nil {
		return nil, err
	}
	if config.RoutingKey == "" {
		return nil, incomplete("pagerduty")
	}
	sender, err := alerting.NewPagerDuty(config)
	if err != nil {
		return nil, err
	}
	s := identified(sender, config.URL, config.RoutingKey, config.LowUrgencyRoutingKey)
	s.To.Groups = true
	return []Sender{s}, nil
}

func alertmanagers(section *yaml.Node) ([]Sender, error) {
	firstLine := map[string]int{}
	one := func(item *yaml.Node) (Sender, error) {
		address, err := document.String(item)
		if err != nil {
			return Sender{}, err
		}
		sender, err := alerting.NewAlertmanager(alerting.AlertmanagerConfig{URL: strings.TrimSpace(address)})
		if err != nil {
			return Sender{}, document.Errorf(item, "%w", err)
		}
		if first, repeated := firstLine[sender.Name()]; repeated {
			return Sender{}, document.Errorf(item, "this Alertmanager is repeated (first on line %d); keep one", first)
		}
		firstLine[sender.Name()] = item.Line
		return identified(sender), nil
	}
	var senders []Sender
	err := sectionFields(section, document.Table{
		"urls": document.Into(&senders, func(list *yaml.Node) ([]Sender, error) { return document.List(list, one) }),
	})
	if err == nil && len(senders) == 0 {
		return nil, incomplete("alertmanager")
	}
	return senders, err
}

func (dir secretDir) webhook(section *yaml.Node) ([]Sender, error) {
	var address, format string
	err := sectionFields(section, document.Table{
		"url_file": document.Into(&address, dir.secret),
		"format":   document.Into(&format, trimmed),
	})
	if err != nil {
		return nil, err
	}
	if address == "" {
		return nil, incomplete("webhook")
	}
	config := alerting.WebhookConfig{URL: address, Format: alerting.WebhookFormat(strings.ToLower(format))}
	sender, err := alerting.NewWebhook(config)
	if err != nil {
		return nil, err
	}
	s := identified(sender, address, string(cmp.Or(config.Format, alerting.FormatJSON)))
	if config.Format == alerting.FormatSlack {
		s.To.Groups, s.Gap = true, slackGap
	}
	return []Sender{s}, nil
}

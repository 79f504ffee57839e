package farmconfig

import (
	"errors"
	"fmt"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/dsfarm/dsfarm/internal/spec/document"
	"github.com/dsfarm/dsfarm/pkg/alerting"
)

// sections maps each section under alerts to the field that it cannot do without.
var sections = map[string]string{
	"pagerduty":    "routing_key_file",
	"alertmanager": "urls",
	"webhook":      "url_file",
}

func (c *Config) alerts(alerts *yaml.Node, dir secretDir) error {
	add := func(read func(*yaml.Node) ([]alerting.Sender, error)) func(*yaml.Node) error {
		return func(section *yaml.Node) error {
			more, err := read(section)
			c.Senders = append(c.Senders, more...)
			return err
		}
	}
	err := fields(alerts, document.Table{
		"pagerduty":    add(dir.pagerDuty),
		"alertmanager": add(alertmanagers),
		"webhook":      add(dir.webhook),
		"nodes_down":   document.Into(&c.NodesDown, nodesDown),
	})
	if err != nil {
		return err
	}
	// Fields passes over a null, but a section that lost its lines must not quietly stop the paging.
	for name, section := range document.Pairs(alerts) {
		if _, isSender := sections[name.Value]; isSender && document.IsNull(section) {
			return document.InField(name.Value, name, incomplete(name.Value))
		}
	}
	return nil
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

func (dir secretDir) pagerDuty(section *yaml.Node) ([]alerting.Sender, error) {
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
	return []alerting.Sender{sender}, err
}

func alertmanagers(section *yaml.Node) ([]alerting.Sender, error) {
	firstLine := map[string]int{}
	one := func(item *yaml.Node) (alerting.Sender, error) {
		address, err := document.String(item)
		if err != nil {
			return nil, err
		}
		sender, err := alerting.NewAlertmanager(alerting.AlertmanagerConfig{URL: strings.TrimSpace(address)})
		if err != nil {
			return nil, document.Errorf(item, "%w", err)
		}
		if first, repeated := firstLine[sender.Name()]; repeated {
			return nil, document.Errorf(item, "this Alertmanager is repeated (first on line %d); keep one", first)
		}
		firstLine[sender.Name()] = item.Line
		return sender, nil
	}
	var senders []alerting.Sender
	err := sectionFields(section, document.Table{
		"urls": document.Into(&senders, func(list *yaml.Node) ([]alerting.Sender, error) { return document.List(list, one) }),
	})
	if err == nil && len(senders) == 0 {
		return nil, incomplete("alertmanager")
	}
	return senders, err
}

func (dir secretDir) webhook(section *yaml.Node) ([]alerting.Sender, error) {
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
	sender, err := alerting.NewWebhook(alerting.WebhookConfig{URL: address, Format: alerting.WebhookFormat(strings.ToLower(format))})
	return []alerting.Sender{sender}, err
}

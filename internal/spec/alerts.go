package spec

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/dsfarm/dsfarm/internal/base/words"
	"github.com/dsfarm/dsfarm/internal/spec/document"
	"github.com/dsfarm/dsfarm/pkg/labels"
	"github.com/dsfarm/dsfarm/pkg/types"
)

const (
	maxAlertLabels     = 16
	maxAlertLabelBytes = 253
	maxRunbookBytes    = 2048
)

var (
	// alertLabelName keeps to the names that every Alertmanager accepts.
	alertLabelName = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_]{0,62}$`)
	ownAlertLabels = []string{"name", "severity", "set", "pod_id", "datacenter", "alertname", "key"}
)

func alerts(node *yaml.Node) (a types.Alerts, err error) {
	err = document.Fields(node, document.Table{
		"labels":      document.Into(&a.Labels, alertLabels),
		"runbook_url": document.Into(&a.RunbookURL, runbookURL),
	})
	return a, err
}

func alertLabels(node *yaml.Node) (labels.Set, error) {
	set := labels.Set{}
	return set, document.Entries(node, func(key, value *yaml.Node) error {
		switch name := document.QuoteName(key.Value); {
		case !alertLabelName.MatchString(key.Value):
			return document.Errorf(key, "%s cannot be a label's name; use up to 63 letters, digits and underscores, and begin with a letter", name)
		case slices.Contains(ownAlertLabels, key.Value):
			return document.Errorf(key, "dsfarm sets the label %s itself; choose another name", name)
		case len(set) == maxAlertLabels:
			return document.Errorf(key, "there are over %d labels; remove some", maxAlertLabels)
		}
		text, err := document.String(value)
		if err == nil && (document.IsNull(value) || text == "" || len(text) > maxAlertLabelBytes || words.Safe(text) != text) {
			err = fmt.Errorf("the value is empty, too long or not one line; write 1 to %d bytes of plain text", maxAlertLabelBytes)
		}
		set[key.Value] = text
		return document.InField(key.Value, value, err)
	})
}

func runbookURL(node *yaml.Node) (string, error) {
	text, err := document.String(node)
	if err != nil {
		return "", err
	}
	text = strings.TrimSpace(text)
	switch u, err := url.Parse(text); {
	case err != nil, u.Scheme != "http" && u.Scheme != "https", u.Hostname() == "", len(strings.Fields(text)) > 1, words.Safe(text) != text:
		return "", errors.New("this is not an http or https URL; write one such as https://wiki.example.com/edge")
	case u.User != nil:
		return "", errors.New("the URL goes into every alert, so it cannot hold a user or password; remove them")
	case len(text) > maxRunbookBytes:
		return "", fmt.Errorf("the URL is over %d bytes; shorten it", maxRunbookBytes)
	}
	return text, nil
}

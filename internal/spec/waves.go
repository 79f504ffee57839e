package spec

import (
	"errors"
	"fmt"
	"slices"

	"gopkg.in/yaml.v3"

	"github.com/dsfarm/dsfarm/internal/spec/document"
	"github.com/dsfarm/dsfarm/pkg/labels"
)

const maxWaveOrder = 100

func waveLabel(node *yaml.Node) (string, error) {
	if node.Kind != yaml.ScalarNode {
		return "", document.Mismatch(node, "the key of one label, such as az")
	}
	key, err := labelKey(node)
	if err != nil {
		return "", err
	}
	if _, err := labels.ParseSelector(key); err != nil {
		return "", document.Errorf(node, "%s cannot be a label's key; write one that starts and ends with a letter or a digit, such as az", document.QuoteName(key))
	}
	return key, nil
}

func waveOrder(node *yaml.Node) ([]string, error) {
	if node.Kind != yaml.SequenceNode {
		return nil, document.Mismatch(node, "a list of the label's values, such as [b, a]")
	}
	if len(node.Content) > maxWaveOrder {
		return nil, fmt.Errorf("it has %d values, and the limit is %d; list only those that go first, since the rest follow by name", len(node.Content), maxWaveOrder)
	}
	var seen []string
	return document.List(node, func(item *yaml.Node) (string, error) {
		value, err := document.String(item)
		if err != nil {
			return "", err
		}
		if _, err := labels.ParseSelector("k=" + value); err != nil || !noSyntax.MatchString(value) {
			return "", document.Errorf(item, "%s cannot be a label's value in a selector; write the value alone, such as a", document.QuoteName(value))
		}
		if slices.Contains(seen, value) {
			return "", document.Errorf(item, "%s is listed twice; keep one", document.QuoteName(value))
		}
		seen = append(seen, value)
		return value, nil
	})
}

// judgeWaves looks for fields of rollout that do nothing without another.
func (d *decoder) judgeWaves(node *yaml.Node) error {
	waves, hasCanary := &d.spec.Waves, d.spec.Rollout.Canary > 0
	if len(waves.Order) > 0 && waves.By == "" {
		return errors.New("order lists the values of a label, and none is named; add by, such as by: az")
	}
	if waves.CanarySelector != nil && !hasCanary {
		d.warn(node, "rollout", "canary_selector chooses nothing with canary: 0; remove one of them")
		waves.CanarySelector = nil
	}
	if waves.Bake > 0 && waves.By == "" && !hasCanary {
		d.warn(node, "rollout", "bake waits for nothing without a canary or waves; add canary: 1, or by and a label")
	}
	return nil
}

package agent

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/dsfarm/dsfarm/internal/spec/edit"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/pkg/labels"
)

// addLabels is due at start and in a store that has forgotten the node. At
// other times a missing label is one that an operator took away.
func (a *agent) addLabels(ctx context.Context) error {
	if len(a.cfg.Labels) == 0 && a.cfg.ConsulLabelsEvery == 0 {
		return nil
	}
	entry, err := a.client.Get(ctx, keys.NodeLabels.Node(a.cfg.Node))
	if err != nil || entry.Exists() && len(a.cfg.Labels) == 0 {
		return err
	}
	value, err := mergeLabels(entry, a.cfg.Labels)
	if err != nil {
		a.labelsDiffer = false
		a.warn(&a.labelWarnings, []string{fmt.Sprintf("--label was not applied: %s is unreadable (%v); correct it and restart the agent",
			a.client.Prefix().Full(entry.Key), err)})
		return nil
	}
	a.compareLabels(entry)
	if bytes.Equal(value, entry.Value) {
		return nil
	}
	return a.commit(ctx, []kv.Op{a.fence(), kv.Put(entry.Key, entry.ModifyIndex, value)})
}

// compareLabelsAgain reads only while there is a warning to take back.
func (a *agent) compareLabelsAgain(ctx context.Context) error {
	if !a.labelsDiffer {
		return nil
	}
	entry, err := a.client.Get(ctx, keys.NodeLabels.Node(a.cfg.Node))
	if err == nil {
		a.compareLabels(entry)
	}
	return err
}

func (a *agent) compareLabels(stored kv.Entry) {
	have, _ := labels.ParseSet(stored.Value) // labels that are absent or unreadable differ in nothing
	warnings := labelDifferences(have, a.cfg.Labels)
	a.labelsDiffer = len(warnings) > 0
	a.warn(&a.labelWarnings, warnings)
}

// labelDifferences returns a warning for each of wanted that have gives another value.
func labelDifferences(have, wanted labels.Set) (warnings []string) {
	for _, key := range slices.Sorted(maps.Keys(wanted)) {
		if value, found := have[key]; found && value != wanted[key] {
			warnings = append(warnings, fmt.Sprintf("--label %s=%s is not applied, as the node has %[1]s=%[3]s; change the flag, or change the label with dsfarm label",
				key, wanted[key], value))
		}
	}
	return warnings
}

// mergeLabels returns a node's labels with those of wanted that they lack.
func mergeLabels(stored kv.Entry, wanted labels.Set) ([]byte, error) {
	merged := maps.Clone(wanted)
	if stored.Exists() {
		have, err := labels.ParseSet(stored.Value)
		if err != nil {
			return nil, err
		}
		maps.Copy(merged, have)
	}
	return edit.Labels(stored.Value, merged), nil
}

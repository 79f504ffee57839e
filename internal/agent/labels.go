package agent

import (
	"bytes"
	"context"
	"fmt"
	"maps"

	"github.com/dsfarm/dsfarm/internal/spec/edit"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/pkg/labels"
)

// addLabels is due at start and in a store that has forgotten the node. At
// other times a missing label is one that an operator took away.
func (a *agent) addLabels(ctx context.Context) error {
	if len(a.cfg.Labels) == 0 {
		return nil
	}
	entry, err := a.client.Get(ctx, keys.NodeLabels.Node(a.cfg.Node))
	if err != nil {
		return err
	}
	value, err := mergeLabels(entry, a.cfg.Labels)
	if err != nil {
		a.warn(&a.labelWarnings, []string{fmt.Sprintf("--label was not applied: %s is unreadable (%v); correct it and restart the agent",
			a.client.Prefix().Full(entry.Key), err)})
		return nil
	}
	a.warn(&a.labelWarnings, nil)
	if bytes.Equal(value, entry.Value) {
		return nil
	}
	return a.commit(ctx, []kv.Op{a.fence(), kv.Put(entry.Key, entry.ModifyIndex, value)})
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

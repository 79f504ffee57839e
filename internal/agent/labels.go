package agent

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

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

// mergeLabels returns a node's labels with those of wanted that they lack. It
// adds lines to what a person typed where it can, and else writes P2's JSON.
func mergeLabels(stored kv.Entry, wanted labels.Set) ([]byte, error) {
	if !stored.Exists() {
		return json.Marshal(wanted)
	}
	merged, err := labels.ParseSet(stored.Value)
	if err != nil {
		return nil, err
	}
	var asPairs, asYAML []byte
	for _, key := range slices.Sorted(maps.Keys(wanted)) {
		if _, ok := merged[key]; !ok {
			merged[key] = wanted[key]
			asPairs = fmt.Appendf(asPairs, "\n%s", labels.Set{key: wanted[key]})
			asYAML = fmt.Appendf(asYAML, "\n%q: %q", key, wanted[key])
		}
	}
	if asPairs == nil {
		return stored.Value, nil
	}
	for _, lines := range [][]byte{asPairs, asYAML} {
		value := slices.Concat(bytes.TrimRight(stored.Value, "\r\n"), lines)
		if read, err := labels.ParseSet(value); err == nil && maps.Equal(read, merged) {
			return value, nil
		}
	}
	return json.Marshal(merged)
}

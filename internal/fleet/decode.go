package fleet

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"
	"unique"
	"weak"

	"github.com/dsfarm/dsfarm/internal/spec/blueprint"
	"github.com/dsfarm/dsfarm/internal/spec/document"
	"github.com/dsfarm/dsfarm/internal/spec/manifest"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/internal/store/nodeinfo"
	"github.com/dsfarm/dsfarm/pkg/labels"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// memo decodes equal values once, so that they share one result for as long as
// anything uses it.
type memo[T any] struct {
	results map[[sha256.Size]byte]weak.Pointer[T]
	// purgeAt is the size at which the entries of unused results are dropped.
	purgeAt int
}

const minPurgeAt = 128

func (m *memo[T]) get(value []byte, decode func([]byte) *T) *T {
	sum := sha256.Sum256(value)
	if result := m.results[sum].Value(); result != nil {
		return result
	}
	if len(m.results) >= m.purgeAt {
		used := map[[sha256.Size]byte]weak.Pointer[T]{}
		for sum, result := range m.results {
			if result.Value() != nil {
				used[sum] = result
			}
		}
		m.results, m.purgeAt = used, max(minPurgeAt, 2*len(used))
	}
	result := decode(value)
	m.results[sum] = weak.Make(result)
	return result
}

// maxSharedHealths bounds State.healths, which starts afresh when full.
const maxSharedHealths = 256

// shared returns one copy of equal reports. Nearly all of a set's are equal.
func (s *State) shared(h *Health) *Health {
	if h == nil {
		return nil
	}
	if known, ok := s.healths[*h]; ok {
		return known
	}
	if s.healths == nil || len(s.healths) > maxSharedHealths {
		s.healths = map[Health]*Health{}
	}
	s.healths[*h] = h
	return h
}

type parsedLabels struct {
	set labels.Set
	err error
}

func decodeNodeLabels(value []byte) *parsedLabels {
	set, err := labels.ParseSet(value)
	if err != nil {
		return &parsedLabels{err: err}
	}
	if set == nil {
		set = labels.Set{}
	}
	return &parsedLabels{set: set}
}

func decodePodLabels(value []byte) *PodLabels {
	set, err := labels.ParseSet(value)
	if err != nil {
		return &PodLabels{Err: err}
	}
	for _, kind := range []types.Kind{types.DaemonSet, types.ReplicationController} {
		if id, ok := set[keys.OwnerLabel(kind)]; ok {
			if err := types.CheckName(id); err != nil {
				return &PodLabels{Err: fmt.Errorf("%s: %w", keys.OwnerLabel(kind), err)}
			}
			return &PodLabels{Set: set, Owner: types.SetRef{Kind: kind, ID: types.SetID(id)}}
		}
	}
	return &PodLabels{Set: set}
}

func decodeManifest(value []byte) *blueprint.Manifest {
	m, err := manifest.Parse(value)
	if err != nil {
		return Unreadable
	}
	return &blueprint.Manifest{Manifest: m.Manifest}
}

// manifest parses each manifest once, however many nodes have it with values of their own.
func (s *State) manifest(entry kv.Entry) *blueprint.Manifest {
	if !entry.Exists() {
		return nil
	}
	return s.manifests.get(entry.Value, func(value []byte) *blueprint.Manifest {
		values, text, err := manifest.CutValues(value)
		switch {
		case err != nil:
			return Unreadable
		case len(text) == len(value):
			return decodeManifest(text)
		}
		plain := s.manifests.get(text, decodeManifest)
		if plain == Unreadable {
			return plain
		}
		return plain.With(values)
	})
}

// decodeRecord reads a record that makes no sense as a node that is not ready.
func (s *State) decodeRecord(entry kv.Entry) *nodeinfo.Node {
	if !entry.Exists() {
		return nil
	}
	var record nodeinfo.Node
	// Nodes share equal labels and features, so those are decoded apart.
	parts := struct {
		*nodeinfo.Node
		Labels   json.RawMessage `json:"published"`
		Features json.RawMessage `json:"features"`
	}{Node: &record, Features: json.RawMessage("null")}
	err := json.Unmarshal(entry.Value, &parts)
	features := s.features.get(parts.Features, decodeFeatures)
	if err != nil || features == nil {
		return &nodeinfo.Node{Conditions: []nodeinfo.Condition{{
			Type: nodeinfo.Ready, Reason: "Unreadable", Message: entry.Key + " is not a node record; restart the node's agent",
		}}}
	}
	if parts.Labels != nil {
		record.Published = s.published.get(parts.Labels, decodePublished)
	}
	record.Features, record.Conditions = *features, slices.Clone(record.Conditions)
	for i, c := range record.Conditions {
		record.Conditions[i].Message = unique.Make(c.Message).Value()
	}
	return &record
}

// decodeFeatures returns nil for what is not a list of them.
func decodeFeatures(value []byte) *[]types.Feature {
	var features []types.Feature
	if json.Unmarshal(value, &features) != nil {
		return nil
	}
	return &features
}

func decodeTime(entry kv.Entry) *time.Time {
	if !entry.Exists() {
		return nil
	}
	at, _ := time.Parse(time.RFC3339, string(entry.Value)) // zero if it is none
	return &at
}

// These bound the free text that reaches statuses and pages.
const (
	maxNoteRunes = 200
	// maxMessageRunes has room for a cause, and for all the output that an agent quotes after it.
	maxMessageRunes = 800
)

// decodeNote returns free text as one short line.
func decodeNote(value []byte) string {
	text, err := document.Text(value)
	if err != nil {
		text = strings.ToValidUTF8(string(value), "?")
	}
	return shorten(text, maxNoteRunes)
}

func shorten(text string, maxRunes int) string {
	text = strings.Join(strings.Fields(text), " ")
	if len(text) <= maxRunes {
		return text
	}
	if runes := []rune(text); len(runes) > maxRunes {
		return string(runes[:maxRunes]) + "..."
	}
	return text
}

const (
	// p2HealthLifetime applies to a report that names no expiry.
	p2HealthLifetime = time.Minute
	// neverExpires is a lifetime not worth a timer. P2 writes a century.
	neverExpires = 24 * time.Hour
	// maxClockSkew is how far behind a node's clock is believed to be.
	maxClockSkew = 10 * time.Minute
)

// decodeHealth moves the report's expiry to our clock: the report lives as long
// from now as it was meant to from when it was written, which it also returns.
func decodeHealth(entry kv.Entry, now time.Time) (*Health, time.Time) {
	if !entry.Exists() {
		return nil, time.Time{}
	}
	var h nodeinfo.Health
	if err := json.Unmarshal(entry.Value, &h); err != nil {
		return &Health{Status: nodeinfo.Unknown, Message: entry.Key + " is not a health report"}, time.Time{}
	}
	health := &Health{Status: cmp.Or(h.Status, nodeinfo.Unknown), Revision: h.Revision, Restarts: h.Restarts, Message: shorten(h.Message, maxMessageRunes)}
	health.Steady, health.NoProcess, health.Suspended = time.Duration(h.Steady)*time.Second, h.NoProcess, h.Suspended
	if types.CheckName(h.Kept) == nil {
		health.Kept = h.Kept
	}
	if types.CheckName(h.Asks) == nil {
		health.Asks = h.Asks
	}
	if h.Expires.IsZero() && !h.Time.IsZero() {
		h.Expires = h.Time.Add(p2HealthLifetime)
	}
	lifetime := h.Expires.Sub(h.Time)
	switch {
	case h.Expires.IsZero() || h.Expires.Sub(now) > neverExpires:
	case h.Time.IsZero() || now.Sub(h.Expires) > maxClockSkew:
		health.Expires = h.Expires
	default:
		health.Expires = now.Add(lifetime)
	}
	return health, h.Time
}

// DecodeForgotten reads keys.Forgotten, oldest first. A value that is no list is an empty one.
func DecodeForgotten(entry kv.Entry) []types.NodeName {
	var names []types.NodeName
	if json.Unmarshal(entry.Value, &names) != nil {
		return nil
	}
	return names
}

// restartsBetween returns the restarts that a report adds to the one before. Each revision counts from zero.
func restartsBetween(was, is *Health) int {
	switch {
	case is == nil:
		return 0
	case was == nil || was.Revision != is.Revision:
		return max(0, is.Restarts)
	default:
		return max(0, is.Restarts-was.Restarts)
	}
}

package alertbook

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/dsfarm/dsfarm/internal/base/words"
	"github.com/dsfarm/dsfarm/internal/spec/document"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// Limits on a silence.
const (
	MaxSilence       = 30 * 24 * time.Hour
	MaxSilenceReason = 200
)

// Scope is what a silence covers: a set, a node or, if it is zero, every alert.
type Scope struct {
	Set  types.SetRef
	Node types.NodeName
}

// String returns the scope as the command line spells it.
func (s Scope) String() string {
	switch {
	case s.Node != "":
		return "node/" + string(s.Node)
	case s.Set.ID != "":
		return s.Set.String()
	default:
		return "all"
	}
}

// Key returns the Consul key of the scope's silence.
func (s Scope) Key() string {
	if s.Set.ID != "" {
		return string(keys.Silences) + keys.Spec(s.Set)
	}
	return string(keys.Silences) + s.String()
}

func parseScope(path string) (Scope, bool) {
	if node, ok := strings.CutPrefix(path, "node/"); ok {
		return Scope{Node: types.NodeName(node)}, types.CheckName(node) == nil
	}
	if ref, ok := keys.ParseSet(path); ok {
		return Scope{Set: ref}, true
	}
	return Scope{}, path == "all"
}

// Silence is an operator's word that some alerts are not to be sent for a time.
type Silence struct {
	// Target is Scope as text or, if the key names none, the end of the key.
	Target string    `json:"target"`
	Until  time.Time `json:"until,omitzero"`
	Reason string    `json:"reason"`
	// Error says why the key silences nothing.
	Error string `json:"error,omitempty"`

	Scope Scope    `json:"-"`
	Entry kv.Entry `json:"-"`
	// floating is set if Until was counted from now, and is not what the key says.
	floating bool
}

// Value returns the silence as it is stored: its end, then its reason.
func (s Silence) Value() []byte {
	return []byte(strings.TrimSpace(s.Until.UTC().Format(time.RFC3339) + " " + s.Reason))
}

// DecodeSilence reads a key under keys.Silences. A person may give a duration in place of the end.
func DecodeSilence(entry kv.Entry, now time.Time) Silence {
	s := Silence{Target: keys.Silences.Rest(entry.Key), Entry: entry}
	scope, ok := parseScope(s.Target)
	if !ok {
		s.Error = "the key names nothing; end it with all, node/NAME, daemon_sets/ID or replication_controllers/ID"
		return s
	}
	s.Scope, s.Target = scope, scope.String()
	text, _ := document.Text(entry.Value) // what is not text has no end
	end, reason, _ := strings.Cut(strings.Join(strings.Fields(text), " "), " ")
	runes := []rune(reason)
	s.Reason = words.Safe(string(runes[:min(len(runes), MaxSilenceReason)]))
	if err := s.readEnd(end, now); err != nil {
		s.Error = err.Error()
	}
	return s
}

func (s *Silence) readEnd(text string, now time.Time) error {
	until, err := time.Parse(time.RFC3339, text)
	if err != nil {
		length, err := time.ParseDuration(text)
		if err != nil {
			return errors.New("the value has no end; begin it with a duration such as 2h, or a time such as 2030-01-31T18:00:00Z")
		}
		until, s.floating = SilenceEnd(now, min(length, MaxSilence)), true
	}
	if latest := SilenceEnd(now, MaxSilence); until.After(latest) {
		until, s.floating = latest, true
	}
	s.Until = until
	return nil
}

// SilenceEnd returns the end of a silence that begins now. It is stored in whole seconds, rounded up.
func SilenceEnd(now time.Time, length time.Duration) time.Time {
	return now.Add(length + time.Second - 1).Truncate(time.Second).UTC()
}

// Silences are those that have not ended, with the keys that cannot be read as one.
type Silences []Silence

// ReadSilences reads the keys under keys.Silences. It also returns the writes that
// delete those that have ended, and that give the others a fixed end.
func ReadSilences(entries []kv.Entry, now time.Time) (all Silences, upkeep []kv.Op) {
	all = Silences{}
	for _, entry := range entries {
		s := DecodeSilence(entry, now)
		if s.Error == "" && !s.Until.After(now) {
			upkeep = append(upkeep, kv.Remove(entry.Key, entry.ModifyIndex))
			continue
		}
		if s.floating {
			upkeep = append(upkeep, kv.Replace(entry, s.Value()))
		}
		all = append(all, s)
	}
	return all, upkeep
}

// Of returns the silence of exactly this scope, if one is in force.
func (all Silences) Of(scope Scope) (Silence, bool) {
	at := slices.IndexFunc(all, func(s Silence) bool { return s.Scope == scope && s.Error == "" && !s.floating })
	if at < 0 {
		return Silence{}, false
	}
	return all[at], true
}

// Covering returns the silence that keeps an alert from being sent for longest, if any
// does. Silences of nodes cover an alert only if they cover every node that it is about.
func (all Silences) Covering(r Record) (Silence, bool) {
	var covering, ofNodes []Silence
	if s, ok := all.Of(Scope{}); ok {
		covering = append(covering, s)
	}
	for _, set := range r.Sets {
		if s, ok := all.Of(Scope{Set: set}); ok {
			covering = append(covering, s)
		}
	}
	for _, node := range r.Nodes {
		if s, ok := all.Of(Scope{Node: node}); ok {
			ofNodes = append(ofNodes, s)
		}
	}
	byEnd := func(a, b Silence) int { return cmp.Or(a.Until.Compare(b.Until), cmp.Compare(a.Target, b.Target)) }
	if len(ofNodes) > 0 && len(ofNodes) == len(r.Nodes) {
		covering = append(covering, slices.MinFunc(ofNodes, byEnd))
	}
	if len(covering) == 0 {
		return Silence{}, false
	}
	return slices.MaxFunc(covering, byEnd), true
}

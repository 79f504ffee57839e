package fleet

import (
	"strings"

	"github.com/dsfarm/dsfarm/internal/spec/document"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/pkg/labels"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// Freeze is an operator's word that no pod of a set is to change.
type Freeze struct {
	// Reason is one short line, which may be empty.
	Reason string `json:"reason"`
}

// Freeze returns nil unless a set is frozen by an operator.
func (s *State) Freeze(ref types.SetRef) *Freeze { return s.freezes[ref] }

func (s *State) applyFreeze(entry kv.Entry) {
	ref, ok := keys.ParseSet(keys.Freezes.Rest(entry.Key))
	if ok && entry.Exists() {
		s.freezes[ref] = &Freeze{Reason: decodeNote(entry.Value)}
	} else if ok {
		delete(s.freezes, ref)
	}
}

// Restart is an operator's order to restart a set's pods.
type Restart struct {
	Entry kv.Entry
	// Name tells the order from earlier ones. No pod is restarted twice for one name.
	Name string
	When labels.Selector
	// Err is set if the order cannot be read, and so restarts nothing.
	Err error
}

// ParseRestart reads a name, which may be followed by a space and a selector. It
// returns nil for an absent entry.
func ParseRestart(entry kv.Entry) *Restart {
	if !entry.Exists() {
		return nil
	}
	text, _ := document.Text(entry.Value) // what is not text has no name
	name, selector, _ := strings.Cut(strings.TrimSpace(text), " ")
	r := &Restart{Entry: entry, Name: name, Err: types.CheckName(name)}
	if r.Err == nil {
		r.When, r.Err = labels.ParseSelector(selector)
	}
	return r
}

package manifest

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/dsfarm/dsfarm/internal/store/nodeinfo"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// valuesMark starts the line that a farm puts before a manifest, in one node's intent.
const valuesMark = "#dsfarm-values "

const maxValuesBytes = 64 << 10

// Values is what a farm adds to a manifest for one node. Other values make another
// revision, so a change of them is an update like any other.
type Values struct {
	// Labels holds the node's labels that the manifest looks up.
	Labels map[string]string `json:"labels,omitempty"`
	// Turn is the last request of the node's agent that the farm has admitted.
	Turn nodeinfo.Turn `json:"turn,omitempty"`
	// Restart is the name of the last restart that an operator ordered for the pod.
	Restart string `json:"restart,omitempty"`
}

// IsZero reports whether the values add nothing.
func (v Values) IsZero() bool { return len(v.Labels) == 0 && v.Turn == "" && v.Restart == "" }

func (v Values) encode() []byte {
	line, _ := json.Marshal(v) // Strings always encode, and map keys are sorted.
	return line
}

// Revision returns the revision of a manifest once it has these values.
func (v Values) Revision(base types.Revision) types.Revision {
	if v.IsZero() {
		return base
	}
	sum := sha256.Sum256(append([]byte(base), v.encode()...))
	return types.Revision(hex.EncodeToString(sum[:])[:revisionDigits])
}

// Before returns a manifest's text with these values at its front.
func (v Values) Before(text string) string {
	if v.IsZero() {
		return text
	}
	return fmt.Sprintf("%s%s\n%s", valuesMark, v.encode(), text)
}

// With returns the same manifest with other values.
func (m *Manifest) With(values Values) (*Manifest, error) {
	_, own, err := CutValues([]byte(m.Text))
	if err != nil {
		return nil, err
	}
	return Parse([]byte(values.Before(string(own))))
}

// CutValues splits an intent into the farm's values and the manifest as its spec has it.
func CutValues(text []byte) (Values, []byte, error) {
	rest, marked := bytes.CutPrefix(text, []byte(valuesMark))
	if !marked {
		return Values{}, text, nil
	}
	line, rest, _ := bytes.Cut(rest, []byte("\n"))
	var v Values
	if len(line) > maxValuesBytes || json.Unmarshal(line, &v) != nil {
		return Values{}, nil, errors.New("line 1: the farm's values are damaged; remove the line")
	}
	return v, rest, nil
}

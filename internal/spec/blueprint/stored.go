package blueprint

import (
	"bytes"
	"encoding/json"
	"fmt"

	"github.com/dsfarm/dsfarm/internal/spec"
	"github.com/dsfarm/dsfarm/internal/spec/document"
	"github.com/dsfarm/dsfarm/internal/spec/manifest"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// overridesMark starts the line that comes before the manifest, if there are overrides.
const overridesMark = "#dsfarm-overrides "

// Encode returns the blueprint as a set's history keeps it.
func (b *Blueprint) Encode() []byte {
	if len(b.Overrides) == 0 {
		return []byte(b.Manifest.Text)
	}
	var texts []string
	for _, o := range b.Overrides {
		texts = append(texts, o.Text)
	}
	line, _ := json.Marshal(texts) // Strings always encode.
	return fmt.Appendf(nil, "%s%s\n%s", overridesMark, line, b.Manifest.Text)
}

// Decode reads what Encode wrote.
func Decode(value []byte) (*Blueprint, error) {
	var texts []string
	if rest, marked := bytes.CutPrefix(value, []byte(overridesMark)); marked {
		var line []byte
		line, value, _ = bytes.Cut(rest, []byte("\n"))
		if err := json.Unmarshal(line, &texts); err != nil {
			return nil, err
		}
	}
	m, err := manifest.Parse(value)
	if err != nil {
		return nil, err
	}
	var overrides []types.Override
	for _, text := range texts {
		node, err := document.Parse([]byte(text))
		if err != nil {
			return nil, err
		}
		o, _, err := spec.Override(node, m.Manifest)
		if err != nil {
			return nil, err
		}
		overrides = append(overrides, o)
	}
	return New(m.Manifest, overrides), nil
}

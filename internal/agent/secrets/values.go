package secrets

import (
	"bytes"
	"maps"
	"strings"
)

// Values holds secrets by name, each byte for byte as its source has it.
type Values map[string][]byte

// Equal reports whether both have the same secrets, with the same values.
func (v Values) Equal(other Values) bool { return maps.EqualFunc(v, other, bytes.Equal) }

// Text returns a value as it is put into other text: without the one line ending
// that an editor or echo leaves at its end.
func (v Values) Text(name string) string {
	text, cut := strings.CutSuffix(string(v[name]), "\n")
	if cut {
		text = strings.TrimSuffix(text, "\r")
	}
	return text
}

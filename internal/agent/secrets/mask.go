package secrets

import (
	"iter"
	"slices"
	"strings"
)

const (
	// Hidden stands where a value was.
	Hidden = "***"
	// pieceBytes is the shortest part of a value that is hidden wherever it shows. That
	// covers a value which was cut, wrapped or escaped.
	pieceBytes = 8
	// A line shorter than minLineBytes, such as a brace, is hidden only if it is the whole value.
	minLineBytes = 4
)

// Mask hides values in text. The zero value hides nothing.
type Mask struct {
	// pieces holds, by length, the texts to hide.
	pieces [pieceBytes + 1]map[string]struct{}
}

// NewMask returns the mask for all of these values.
func NewMask(all ...Values) Mask {
	var m Mask
	for _, values := range all {
		for _, value := range values {
			whole := strings.TrimSpace(string(value))
			m.add(whole)
			for line := range strings.Lines(whole) {
				if line = strings.TrimSpace(line); len(line) >= minLineBytes {
					m.add(line)
				}
			}
		}
	}
	return m
}

func (m *Mask) add(text string) {
	size := min(len(text), pieceBytes)
	for i := 0; size > 0 && i+size <= len(text); i++ {
		if m.pieces[size] == nil {
			m.pieces[size] = map[string]struct{}{}
		}
		m.pieces[size][text[i:i+size]] = struct{}{}
	}
}

// IsZero reports whether there is nothing to hide.
func (m Mask) IsZero() bool {
	return !slices.ContainsFunc(m.pieces[:], func(of map[string]struct{}) bool { return of != nil })
}

// Hide replaces each run of text that comes from a value. Line ends stay.
func (m Mask) Hide(text string) string {
	if m.IsZero() {
		return text
	}
	var out strings.Builder
	hiding := false
	for i, hide := range m.covers(text) {
		if !hide {
			out.WriteByte(text[i])
		} else if !hiding {
			out.WriteString(Hidden)
		}
		hiding = hide
	}
	return out.String()
}

// covers says of each byte in turn whether it is to be hidden.
func (m Mask) covers(text string) iter.Seq2[int, bool] {
	return func(yield func(int, bool) bool) {
		until := 0
		for i := range len(text) {
			until = max(until, i+m.longestAt(text[i:]))
			if !yield(i, i < until && text[i] != '\n') {
				return
			}
		}
	}
}

// longestAt returns the length of the longest piece that text starts with.
func (m *Mask) longestAt(text string) int {
	for size := min(len(text), pieceBytes); size > 0; size-- {
		if _, found := m.pieces[size][text[:size]]; found {
			return size
		}
	}
	return 0
}

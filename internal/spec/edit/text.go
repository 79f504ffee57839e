// Package edit changes a spec or a node's labels in the text that a person
// wrote, and leaves the rest of the text alone.
//
// The text is cut up by its look, which can mislead. So each edit is only a
// candidate until the real parser has read the result and found the intended
// change and no other.
package edit

import (
	"bytes"
	"strings"

	"github.com/dsfarm/dsfarm/internal/spec/document"
)

// lineEnding is what ends the lines of a stored text.
type lineEnding string

const (
	lf   lineEnding = "\n"
	crlf lineEnding = "\r\n"
)

// decode returns text with "\n" line ends, and the ending to write it back with.
// A text with any carriage return comes back with CRLF throughout.
func decode(data []byte) (string, lineEnding, error) {
	text, err := document.Text(data)
	if bytes.ContainsRune(data, '\r') {
		return text, crlf, err
	}
	return text, lf, err
}

// encode writes UTF-8, however the text was saved before.
func (e lineEnding) encode(text string) []byte {
	return []byte(strings.ReplaceAll(text, "\n", string(e)))
}

func lineStart(text string, at int) int { return strings.LastIndexByte(text[:at], '\n') + 1 }

// lineEnd returns the offset of the line's break, or the end of the text.
func lineEnd(text string, at int) int {
	if n := strings.IndexByte(text[at:], '\n'); n >= 0 {
		return at + n
	}
	return len(text)
}

// cut removes a span, and its line if nothing else is on it.
func cut(text string, from, to int) string {
	start, end := lineStart(text, from), lineEnd(text, to)
	if strings.TrimSpace(text[start:from]) != "" {
		return text[:from] + text[to:]
	}
	if rest := strings.TrimLeft(text[to:end], " \t"); rest != "" {
		return text[:from] + rest + text[end:]
	}
	return text[:start] + text[min(end+1, len(text)):]
}

// addLines puts lines after the one that holds an offset.
func addLines(text string, at int, lines string) string {
	end := lineEnd(text, at)
	return text[:end] + "\n" + lines + text[end:]
}

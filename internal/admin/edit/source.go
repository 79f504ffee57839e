// Package edit changes a spec or a node's labels in the text that a person
// wrote, and leaves the other bytes alone.
//
// The text is cut up by its look, which can mislead. So each edit is only a
// candidate until the real parser has read the result and found the intended
// change and no other.
package edit

import (
	"bytes"
	"encoding/binary"
	"strings"
	"unicode/utf16"

	"github.com/dsfarm/dsfarm/internal/spec/document"
)

const byteOrderMark = "\uFEFF"

// encoding is how a text was saved.
type encoding struct {
	// utf16 is nil for UTF-8.
	utf16 binary.AppendByteOrder
	mark  bool
	crlf  bool
}

// decode returns text with "\n" line ends, and the way back to its bytes. A text
// with mixed line ends comes back with CRLF throughout.
func decode(data []byte) (string, encoding, error) {
	text, err := document.Text(data)
	if err != nil {
		return "", encoding{}, err
	}
	var e encoding
	switch {
	case len(data) < 2:
	case data[0] == 0xFF || data[1] == 0:
		e.utf16 = binary.LittleEndian
	case data[0] == 0xFE || data[0] == 0:
		e.utf16 = binary.BigEndian
	}
	e.mark, e.crlf = bytes.HasPrefix(data, e.encode(byteOrderMark)), bytes.Contains(data, e.encode("\r\n"))
	return text, e, nil
}

func (e encoding) encode(text string) []byte {
	if e.crlf {
		text = strings.ReplaceAll(text, "\n", "\r\n")
	}
	if e.mark {
		text = byteOrderMark + text
	}
	if e.utf16 == nil {
		return []byte(text)
	}
	var data []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		data = e.utf16.AppendUint16(data, unit)
	}
	return data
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

// Package document reads text, YAML and JSON as people save them.
//
// No error from this package quotes a value, because documents hold secrets
// and their errors are shown on dashboards and in pages.
package document

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// MaxBytes is the largest input that Text and Parse read. It is four times
// Consul's default limit on a value.
const MaxBytes = 2 << 20

const byteOrderMark = "\uFEFF"

var lineEnds = strings.NewReplacer("\r\r\n", "\n", "\r\n", "\n", "\r", "\n")

// Text decodes UTF-8 or UTF-16, with or without a byte order mark, and returns
// it with "\n" line ends.
func Text(data []byte) (string, error) {
	if len(data) > MaxBytes {
		return "", fmt.Errorf("the text is %d bytes long; the limit is %d MiB", len(data), MaxBytes>>20)
	}
	text := string(data)
	if order := utf16Order(data); order != nil {
		var err error
		if text, err = decodeUTF16(data, order); err != nil {
			return "", err
		}
	}
	// DOS tools end a file with Ctrl-Z.
	text = lineEnds.Replace(strings.TrimSuffix(strings.TrimLeft(text, byteOrderMark), "\x1a"))
	for i, r := range text {
		switch {
		case r == 0:
			return "", &Error{Line: lineAt(text, i), Err: errors.New("found a NUL byte, so this is not text; save it as UTF-8")}
		case r == utf8.RuneError && !strings.HasPrefix(text[i:], string(utf8.RuneError)):
			return "", &Error{Line: lineAt(text, i), Err: errors.New("the text is not valid UTF-8; save it as UTF-8")}
		}
	}
	return text, nil
}

// utf16Order returns nil unless data is UTF-16. Without a byte order mark, it
// relies on the first character being ASCII, as YAML's own detection does.
func utf16Order(data []byte) binary.ByteOrder {
	switch {
	case len(data) < 2:
		return nil
	case bytes.HasPrefix(data, []byte{0xFF, 0xFE}), data[0] != 0 && data[1] == 0:
		return binary.LittleEndian
	case bytes.HasPrefix(data, []byte{0xFE, 0xFF}), data[0] == 0 && data[1] != 0:
		return binary.BigEndian
	}
	return nil
}

// decodeUTF16 refuses damaged input, which the usual decoders would turn into
// replacement characters.
func decodeUTF16(data []byte, order binary.ByteOrder) (string, error) {
	errDamaged := errors.New("the text is cut short or is not valid UTF-16; save it as UTF-8")
	if len(data)%2 != 0 {
		return "", errDamaged
	}
	var text strings.Builder
	for i := 0; i < len(data); i += 2 {
		r := rune(order.Uint16(data[i:]))
		if utf16.IsSurrogate(r) {
			if i += 2; i == len(data) {
				return "", errDamaged
			}
			if r = utf16.DecodeRune(r, rune(order.Uint16(data[i:]))); r == utf8.RuneError {
				return "", errDamaged
			}
		}
		text.WriteRune(r)
	}
	return text.String(), nil
}

func lineAt(text string, offset int) int {
	return 1 + strings.Count(text[:min(offset, len(text))], "\n")
}

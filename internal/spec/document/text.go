// Package document reads text, YAML and JSON as people save them.
//
// No error from this package quotes a value, because documents hold secrets
// and their errors are shown on dashboards and in pages.
package document

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxBytes is the largest input that Text and Parse read. It is four times
// Consul's default limit on a value.
const MaxBytes = 2 << 20

var lineEnds = strings.NewReplacer("\r\r\n", "\n", "\r\n", "\n", "\r", "\n")

var (
	errNUL     = errors.New("found a NUL byte, so this is UTF-16 without a byte order mark, or is not text; save it as UTF-8")
	errNotUTF8 = errors.New("the text is not valid UTF-8; save it as UTF-8")
	errDamaged = errors.New("the text is cut short or is not valid UTF-16; save it as UTF-8")
)

// Text decodes UTF-8, or UTF-16 that starts with a byte order mark, and returns
// it with "\n" line ends and no mark.
func Text(data []byte) (string, error) {
	if len(data) > MaxBytes {
		return "", fmt.Errorf("the text is %d bytes long; the limit is %d MiB", len(data), MaxBytes>>20)
	}
	decoded, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return "", err
	}
	// Some tools add a mark to a file that has one, and DOS tools end a file with Ctrl-Z.
	text := lineEnds.Replace(strings.TrimSuffix(strings.TrimLeft(string(decoded), "\uFEFF"), "\x1a"))
	if err := checkIntact(text, data); err != nil {
		return "", err
	}
	return text, nil
}

// checkIntact refuses text that is not what the writer of data meant. The decoder
// never fails: it passes bad UTF-8 on, and turns bad UTF-16 into U+FFFD.
func checkIntact(text string, data []byte) error {
	if at := strings.IndexByte(text, 0); at >= 0 {
		return &Error{Line: lineAt(text, at), Err: errNUL}
	}
	for at, r := range text {
		if r == utf8.RuneError && !strings.HasPrefix(text[at:], "\uFFFD") {
			return &Error{Line: lineAt(text, at), Err: errNotUTF8}
		}
	}
	if at := strings.Index(text, "\uFFFD"); at >= 0 && !holdsReplacementChar(data) {
		return &Error{Line: lineAt(text, at), Err: errDamaged}
	}
	return nil
}

// holdsReplacementChar reports whether U+FFFD was in the input itself, however it was saved.
func holdsReplacementChar(data []byte) bool {
	return bytes.Contains(data, []byte("\uFFFD")) || bytes.Contains(data, []byte{0xFF, 0xFD}) || bytes.Contains(data, []byte{0xFD, 0xFF})
}

func lineAt(text string, offset int) int {
	return 1 + strings.Count(text[:min(offset, len(text))], "\n")
}
